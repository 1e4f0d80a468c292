#include <algorithm>

#include "backend/cuda/bytes/byte_dot.h"
#include "backend/cuda/bytes/terms.h"
#include "backend/cuda/tensor/dot.h"
#include "backend/cuda/tensor/tile_ring.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"
#include "frontend/ir/products.h"

namespace detc::cuda {
namespace {

using namespace block_dot_operand;

/// `ldmatrix` cannot transpose words, so threads load those of `b` themselves. `mma` sees a square
/// with its columns in another order, so that a thread has neighbours in both halves, and no bank
/// is met twice. Column c of half h is the column `pair_start(c) + h`.
Index pair_start(const Index& column) {
  return column % 2 * 2 + column / 2 % 2 * 8 + column / 4 * 4;
}
/// So a thread has the sums of four neighbours, from this column on.
Index own_columns(const Index& thread) { return pair_start(thread % 4 * 2); }
constexpr int kOwnColumns = 4;

/// The stored form of a weight is what goes through shared memory, and it is decoded from there.
/// These are the loads that `root` is computed from if all can be copied, and else `root` itself.
std::vector<DotOperand> stored_parts(const Kernel& kernel, ExprId root, int steps) {
  constexpr size_t kMostParts = 6;
  const DotOperand whole = DotOperand::in_columns(kernel, root, steps);
  if (whole.copy) return {whole};
  std::vector<DotOperand> parts;
  for (const ExprId id : needed_by(kernel, {root})) {
    const Expr& expr = kernel[id];
    if (expr.kind != Expr::Kind::Load || !(expr.varies_with(kN) || expr.varies_with(kDepth))) {
      continue;
    }
    parts.push_back(DotOperand::in_columns(kernel, id, steps));
    if (!parts.back().copy || parts.size() > kMostParts) return {whole};
  }
  return parts;
}

/// The fragment of rows is `a` and then each term's `RowTerm`, and that of columns is `b` and then
/// each term's scales and offsets.
class TensorByteProduct final : public TensorProduct {
 public:
  explicit TensorByteProduct(const Kernel& kernel)
      : kernel_(kernel), product_(kernel), terms_(kSlice / product_.term_steps()) {
    slice_depth = kSlice;
    has_runs = product_.in_blocks();
    sum_registers = has_runs ? 3 : 1;
    sum_instructions = has_runs ? terms_ * (product_.has_offsets() ? 4 : 3) : 0;
    operands = {DotOperand::in_rows(kernel, product_.operand(kA), 1)};
    stage_columns(kB, kWordBytes);
    if (!has_runs) return;
    for (const int place : {kAScales, kASums}) {
      stage(DotOperand::in_rows(kernel, product_.operand(place), product_.term_steps()));
    }
    stage_columns(kBScales, product_.term_steps());
    if (product_.has_offsets()) stage_columns(kBOffsets, product_.term_steps());
  }

  Fragment load_rows(const Slice& slice, const Index& row) const override {
    Fragment fragment = {slice.rings[0].square(slice.step, row, slice.depth)};
    for (int k = 0; has_runs && k < kSlice; k += product_.term_steps()) {
      const auto of_both_rows = [&](int place) {
        const auto of = [&](int down) {
          return read(slice, kM, place, row + slice.thread / 4 + down, k, 1);
        };
        return from_lanes({of(0), of(kMatrixSide)});
      };
      const RowTerm term = product_.row_term(of_both_rows(kAScales), of_both_rows(kASums));
      fragment.insert(fragment.end(), {term.scale, term.origin, term.scaled_sum});
    }
    return fragment;
  }

  Fragment load_columns(const Slice& slice, const Index& column) const override {
    const auto words = [&](int k) {
      return read(slice, kN, kB, column + pair_start(slice.thread / 4),
                  slice.thread % 4 * kWordBytes + k, 2);
    };
    const Reg first = words(0), second = words(kSlice / 2);
    Fragment fragment = {pick_lanes(first, second, {0, 2, 1, 3})};
    for (int k = 0; has_runs && k < kSlice; k += product_.term_steps()) {
      for (const int place : {kBScales, product_.has_offsets() ? kBOffsets : kBScales}) {
        fragment.push_back(
            read(slice, kN, place, column + own_columns(slice.thread), k, kOwnColumns));
      }
    }
    return fragment;
  }

  Reg multiply(const Fragment& rows, const Fragment& columns, int half, Reg sums) const override {
    const auto products = [&](int term, Reg start) {
      return mma_on_bytes(product_.a_dtype(), product_.b_dtype(),
                          sub_lanes(rows[0], 2 * term, 4 / terms_),
                          sub_lanes(columns[0], 2 * half + term, 2 / terms_), start);
    };
    if (!has_runs) return products(0, sums);
    for (int term = 0; term < terms_; ++term) {
      const auto of_rows = [&](int part) {
        const Reg x = rows[1 + 3 * term + part];
        return pick_lanes(x, x, {0, 0, 1, 1});
      };
      const auto of_columns = [&](int part) {
        const Reg x = columns[1 + 2 * term + part];
        return pick_lanes(x, x, {half, half + 2, half, half + 2});
      };
      sums = product_.add_term(sums, products(term, splat(ByteProduct::term_start(), kSums)),
                               {of_rows(0), of_rows(1), of_rows(2)}, of_columns(0), of_columns(1));
    }
    return sums;
  }

  void put(const ResultTile& tile, const Index& row, const Index& column, const Index& thread,
           Reg first, Reg second) const override {
    for (const int sum : {0, 2}) {
      tile.put(row + thread / 4 + sum / 2 * kMatrixSide, column + own_columns(thread),
               pick_lanes(first, second, {sum, kSums + sum, sum + 1, kSums + sum + 1}));
    }
  }

 private:
  /// Scales and offsets may share a load.
  void stage(const DotOperand& operand) {
    const auto is_same = [&](const DotOperand& other) {
      return other.root == operand.root && other.side_axis == operand.side_axis &&
             other.steps == operand.steps;
    };
    if (std::ranges::none_of(operands, is_same)) operands.push_back(operand);
  }

  void stage_columns(int place, int steps) {
    for (const DotOperand& part : stored_parts(kernel_, product_.operand(place), steps)) {
      stage(part);
    }
  }

  /// One of the product's operands, for `width` neighbours along the side, at step `k` of a slice.
  /// Past the depth all but the words are zero, so that a term there adds nothing.
  Reg read(const Slice& slice, int axis, int place, const Index& side, const Index& k,
           int width) const {
    const ExprId root = product_.operand(place);
    const std::vector<ExprId> needed = needed_by(kernel_, {root});
    const Index depth = k + slice.depth;
    Position position = slice.rings[0].corner(slice.step);
    position[axis] = position[axis] + side + lanes(width);
    position[kDepth] = position[kDepth] + depth;
    Elements at(slice.rings[0].frame(), position);
    for (size_t i = 0; i < operands.size(); ++i) {
      const ExprId part = operands[i].root;
      if (operands[i].side_axis != axis || !std::ranges::binary_search(needed, part)) continue;
      const Reg elements = slice.rings[i].elements(slice.step, side, depth, width);
      if (part == root) return elements;
      at.provide(part, elements);
    }
    return place == kB ? splat(at[root], width) : at.padded(root, kDepth, constant(DType::F32, 0));
  }

  const Kernel& kernel_;
  const ByteProduct product_;
  /// In a slice.
  const int terms_;
};

}  // namespace

Schedule schedule_tensor_byte_dot(const Kernel& kernel, const GpuMachine& machine) {
  const auto make = [](const Kernel& form) { return std::make_shared<TensorByteProduct>(form); };
  return schedule_on_tensor_cores(
      kernel.hero == Hero::BlockDot ? "tensor_block_dot" : "tensor_byte_dot", kernel,
      kThinByteRows + 1, make, machine);
}

}  // namespace detc::cuda
