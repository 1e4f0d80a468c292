#include "backend/cpu/attention/attention.h"

#include <algorithm>

#include "backend/llvm/bit_sets.h"

namespace detc::cpu {

Reg VectorGroup::read_vector(Attention::Operand operand, const Index& row, const Index& column,
                             int64_t count) const {
  const Reg part = convert(read(operand, row, column + lanes(int(count))), attention().dtype);
  if (count == width_) return part;
  std::vector<int> picked(width_);
  for (int i = 0; i < width_; ++i) picked[i] = std::min(i, int(count));
  return pick_lanes(part, splat(constant(part.dtype(), 0), int(count)), picked);
}

void VectorGroup::write_vector(const Index& row, const Index& column, int64_t count,
                               Reg results) const {
  write(row, column, sub_lanes(results, 0, int(count)));
}

Reg VectorGroup::unmasked_keys(const Index& row, const Index& block) const {
  if (!attention().has_mask) return constant(DType::U64, -1);
  const Variable keys(constant(DType::U64, 0));
  const auto evaluate = [&](const Index& first, int64_t count) {
    constexpr int64_t kAtOnce = 16;
    for (int64_t j = 0; j < count; j += kAtOnce) {
      const Reg live = mask(row, first + j + lanes(int(std::min(kAtOnce, count - j))));
      keys.set(keys.get() | lane_bits(live) << j);
    }
  };
  // The short block has code of its own, so that no index can wrap around.
  const int64_t whole = attention().keys / kAttentionBlock;
  const int64_t rest = attention().keys % kAttentionBlock;
  const Reg number = frame().value(block);
  if (whole > 0) {
    if_then(rest > 0 ? number < whole : constant(DType::Bool, true),
            [&] { evaluate(frame().variable(number, whole) * kAttentionBlock, kAttentionBlock); });
  }
  if (rest > 0) if_then(number == whole, [&] { evaluate(whole * kAttentionBlock, rest); });
  return keys.get();
}

Index VectorGroup::key(const Index& block, const Index& offset) const {
  const Index sum = block * kAttentionBlock + offset;
  return sum.high() < attention().keys ? sum
                                       : frame().variable(frame().value(sum), attention().keys);
}

void VectorGroup::prefetch_row(Attention::Operand operand, const Index& key) const {
  constexpr int64_t kLongestRow = 512;  // Past that, the hardware sees a stream.
  const int64_t length = std::min(attention().length_of(operand), kLongestRow);
  const std::optional<Pointer> row = address(operand, key, 0, int(length));
  if (row) prefetch(*row, length);
}

std::vector<Reg> ProductTile::sum(Frame& frame, const Attention& attention, Reg depth,
                                  int64_t extent, const Filter& filter) const {
  if (attention.on_tensor_cores()) return replay(frame, attention, depth, extent, {}, {});
  std::vector<Variable> sums;
  sums.reserve(scalars * vectors);
  for (int64_t i = 0; i < scalars * vectors; ++i) {
    sums.emplace_back(splat(constant(attention.dtype, 0), width));
  }
  frame.loop(frame.value(0), depth, extent, [&](const Index& k) {
    std::vector<Reg> b(vectors);
    for (int64_t j = 0; j < vectors; ++j) b[j] = vector(j, k);
    for (int64_t i = 0; i < scalars; ++i) {
      const Reg a = load(scalar(i, k));
      for (int64_t j = 0; j < vectors; ++j) {
        const Variable& total = sums[i * vectors + j];
        const Reg next = fma(a, b[j], total.get());
        total.set(filter ? select(filter(i, j, k), next, total.get()) : next);
      }
    }
  });
  std::vector<Reg> results(sums.size());
  std::ranges::transform(sums, results.begin(), &Variable::get);
  return results;
}

std::vector<Reg> ProductTile::sum_live(Frame& frame, const Attention& attention, Reg count,
                                       Reg partial, const Filter& live) const {
  if (attention.on_tensor_cores())
    return replay(frame, attention, count, kAttentionBlock, partial, live);
  std::vector<Reg> results = sum(frame, attention, count, kAttentionBlock);
  if (!attention.has_mask && !attention.attributes.causal) return results;
  const std::vector<Variable> sums(results.begin(), results.end());
  if_then(partial, [&] {
    Reg all = results[0];
    for (size_t i = 1; i < results.size(); ++i) all = all + results[i];
    if_rarely(any(all != all), [&] {
      const std::vector<Reg> careful = sum(frame, attention, count, kAttentionBlock, live);
      for (size_t i = 0; i < sums.size(); ++i) sums[i].set(careful[i]);
    });
  });
  std::ranges::transform(sums, results.begin(), &Variable::get);
  return results;
}

Schedule schedule_attention(const Kernel& kernel, const CpuMachine& machine) {
  const Attention attention(kernel);
  // Only keys can share out the work of a few short groups.
  const bool few_tasks =
      attention.groups < 4 && attention.rows <= kMostSplitRows && attention.blocks() >= 8;
  const bool decodes = attention.rows <= kDecodeRows || few_tasks || attention.on_tensor_cores();
  return decodes ? schedule_decode(attention, machine) : schedule_prefill(attention, machine);
}

}  // namespace detc::cpu
