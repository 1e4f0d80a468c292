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

class HalfProduct final : public TensorProduct {
 public:
  explicit HalfProduct(const Kernel& kernel) {
    slice_depth = kMmaDepth;
    const DotOperand right = DotOperand::of_halves(kernel, kN);
    operands = {DotOperand::of_halves(kernel, kM)};
    if (!right.copy) stage(packed_parts(kernel, right.root));
    if (operands.size() == 1) {
      operands.push_back(right);
      return;
    }
    decoded_ = right.root;
    for (const ExprId id : needed_by(kernel, {right.root})) {
      if (kernel[id].kind == Expr::Kind::Apply && kernel[id].varies_with(kN)) {
        decode_instructions += cost_of(kernel[id]);
      }
    }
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

}  // namespace

Schedule schedule_tensor_dot(const Kernel& kernel, const GpuMachine& machine) {
  const auto make = [](const Kernel& form) { return std::make_shared<HalfProduct>(form); };
  return schedule_on_tensor_cores("tensor_dot", kernel, 1, make, machine);
}

}  // namespace detc::cuda
