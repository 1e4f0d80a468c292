#include "backend/cpu/bytes/block_rows.h"

#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"
#include "frontend/ir/products.h"

namespace detc::cpu {

using namespace block_dot_operand;

BlockRows::Record::Record(const Kernel& kernel, const TermSums& sums)
    : terms(kChainRun / kernel.bytes.block),
      digit_words(kChainRun / kWordBytes),
      scales(sums.digits() * digit_words),
      starts(scales + terms),
      scaled_sums(starts + terms),
      words(scaled_sums + (has_offsets(kernel) ? terms : 0)) {}

BlockRows::BlockRows(Frame& frame, const BlockTiling& tiling, Reg count, int64_t most_rows)
    : frame_(frame),
      sums_(tiling.sums),
      record_(frame.kernel(), sums_),
      run_words_(count * record_.words),
      packed_(frame.allocate(DType::U32, tiling.runs.block_size() * most_rows * record_.words)) {}

Pointer BlockRows::slot(const Index& row, const Index& run, const Index& word, DType dtype) const {
  const Pointer records = packed_ + frame_.value(run, DType::I64) * run_words_;
  return frame_.address(records, row * record_.words + word).as(dtype);
}

Reg BlockRows::read(const Position& from, int operand, int64_t first, int64_t step,
                    int count) const {
  const Kernel& kernel = frame_.kernel();
  Position at = from;
  at[kDepth] = at[kDepth] + first + lanes(count) * step;
  return splat(Elements(frame_, at)[kernel[product_of(kernel)].operands[operand]], count);
}

// The two terms of a block of activations have one scale in memory, so the first terms' scales are
// a vector there, and so are the second ones'.
Reg BlockRows::read_scales(const Position& from) const {
  constexpr int kBlocks = kChainRun / kActivationBlock;
  const auto halves = [&](int64_t k) { return read(from, kAScales, k, kActivationBlock, kBlocks); };
  if (record_.terms == kBlocks) return halves(0);
  std::vector<int> order(record_.terms);
  for (int term = 0; term < record_.terms; ++term) order[term] = term % 2 * kBlocks + term / 2;
  const Reg firsts = halves(0);
  return pick_lanes(firsts, halves(kActivationBlock / 2), order);
}

void BlockRows::pack(const Position& from, const Index& row, const Index& run) const {
  const auto put = [&](int64_t word, Reg value) {
    store(slot(row, run, word, value.dtype()), value);
  };
  const Kernel& kernel = frame_.kernel();
  constexpr int kCodes = kActivationBlock;
  for (int64_t k = 0; k < std::min(kChainRun, kernel.extents[kDepth].fixed()); k += kCodes) {
    const Reg codes = read(from, kA, k, 1, kCodes);
    for (int digit = 0; digit < sums_.digits(); ++digit) {
      put(digit * record_.digit_words + k / kWordBytes, sums_.digit(codes, digit));
    }
  }
  const Reg scales = read_scales(from);
  const Reg sums = read(from, kASums, 0, kernel.bytes.block, int(record_.terms));
  put(record_.scales, scales);
  if (sums_.zero() != 0) put(record_.starts, sums * -sums_.zero());
  if (has_offsets(kernel)) put(record_.scaled_sums, convert(sums, DType::F32) * scales);
}

Reg BlockRows::word(const Index& row, const Term& term, int digit, int64_t number) const {
  // Arm multiplies by any word of a register, so one load serves four.
  const int together = takes_unsigned_x(current_target().cpu()) ? 1 : 4;
  const Index place = term.number * sums_.words() + digit * record_.digit_words;
  const Pointer first = slot(row, term.run, place + number / together * together, DType::U32);
  return lane(load(first, together), int(number % together));
}

Reg BlockRows::start(const Index& row, const Term& term) const {
  if (sums_.zero() == 0) return constant(DType::I32, 0);
  return load(slot(row, term.run, term.number + record_.starts, DType::I32));
}

Reg BlockRows::scale(const Index& row, const Term& term) const {
  return load(slot(row, term.run, term.number + record_.scales, DType::F32));
}

Reg BlockRows::scaled_sum(const Index& row, const Term& term) const {
  return load(slot(row, term.run, term.number + record_.scaled_sums, DType::F32));
}

}  // namespace detc::cpu
