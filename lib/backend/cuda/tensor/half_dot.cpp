#include "backend/cuda/tensor/half_dot.h"

#include <algorithm>

#include "backend/cuda/tensor/dot.h"
#include "backend/cuda/tensor/tile_ring.h"
#include "backend/emit/analysis.h"
#include "frontend/ir/products.h"

namespace detc::cuda {
namespace {

/// The stored parts of a right operand that is decoded from words of several steps, or else none.
std::vector<DotOperand> packed_parts(const Kernel& kernel, ExprId root) {
  std::vector<DotOperand> parts = DotOperand::stored_columns(kernel, root, 1);
  const auto is_packed = [](const DotOperand& part) {
    return part.copy && part.steps >= kWordBytes;
  };
  if (!std::ranges::all_of(parts, is_packed)) parts.clear();
  return parts;
}

int64_t decoding_cost(const Kernel& kernel, ExprId root) {
  int64_t cost = 0;
  for (const ExprId id : needed_by(kernel, {root})) {
    const Expr& expr = kernel[id];
    if (expr.kind == Expr::Kind::Apply && expr.varies_with(kN)) cost += cost_of(expr);
  }
  return cost;
}

class HalfProduct final : public TensorProduct {
 public:
  HalfProduct(const DotOperand& left, const DotOperand& right) {
    slice_depth = kMmaDepth;
    operands = {left, right};
  }

  /// Stages the parts of the right operand in its place, for each warp to decode.
  void decode_in_warps(const std::vector<DotOperand>& parts) {
    decoded_ = operands.back().root;
    decode_instructions = operands.back().decode_instructions;
    ++sum_registers;
    operands.pop_back();
    stage(parts);
  }

  Fragment load_rows(const Slice& slice, const Index& row) const override {
    return {slice.rings[0].square(slice.step, row, slice.depth)};
  }

  Fragment load_columns(const Slice& slice, const Index& column) const override {
    if (!decoded_) return {slice.rings[1].square(slice.step, column, slice.depth)};
    std::vector<Reg> matrices;
    for (int matrix = 0; matrix < 4; ++matrix) {
      const Reg pair =
          read(slice, *decoded_, kN, column + slice.thread / 4 + matrix / 2 * kMmaColumns,
               slice.thread % 4 * 2 + matrix % 2 * kMatrixSide + lanes(2));
      matrices.push_back(relane(pair, DType::U32));
    }
    return {from_lanes(matrices)};
  }

  Reg multiply(const Fragment& rows, const Fragment& columns, int half, Reg sums) const override {
    return mma(operands[0].dtype, rows[0], sub_lanes(columns[0], 2 * half, 2), sums);
  }

  void put(const ResultTile& tile, const Index& row, const Index& column, const Index& thread,
           Reg first, Reg second) const override {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const int down = matrix % 2, across = matrix / 2;
      tile.put(row + thread / 4 + down * kMatrixSide,
               column + thread % 4 * 2 + across * kMmaColumns,
               sub_lanes(across == 0 ? first : second, 2 * down, 2));
    }
  }

 private:
  /// The right operand, if each warp decodes its own fragments.
  std::optional<ExprId> decoded_;
};

/// A packed weight that is decoded on its way to shared memory is decoded once for all of a block's
/// rows. One that is copied there as it is stored has more loads in flight, which few rows need.
TensorProducts half_products(const Kernel& kernel) {
  const DotOperand left = DotOperand::of_halves(kernel, kM);
  DotOperand right = DotOperand::of_halves(kernel, kN);
  const auto parts = right.copy ? std::vector<DotOperand>() : packed_parts(kernel, right.root);
  if (parts.empty()) return {std::make_shared<HalfProduct>(left, right)};
  right.decode_instructions = decoding_cost(kernel, right.root);
  const auto in_warps = std::make_shared<HalfProduct>(left, right);
  in_warps->decode_in_warps(parts);
  return {in_warps, std::make_shared<HalfProduct>(left, right)};
}

}  // namespace

Schedule schedule_tensor_dot(const Kernel& kernel, const GpuMachine& machine) {
  return schedule_on_tensor_cores("tensor_dot", kernel, 1, half_products, machine);
}

}  // namespace detc::cuda
