#include "backend/cuda/tensor/half_dot.h"

#include "backend/cuda/tensor/dot.h"
#include "backend/cuda/tensor/tile_ring.h"

namespace detc::cuda {
namespace {

class HalfProduct final : public TensorProduct {
 public:
  explicit HalfProduct(const Kernel& kernel) {
    operands = {DotOperand::of_halves(kernel, kM), DotOperand::of_halves(kernel, kN)};
    slice_depth = kMmaDepth;
  }

  Fragment load_rows(const Slice& slice, const Index& row) const override {
    return {slice.rings[0].square(slice.step, row, slice.depth)};
  }

  Fragment load_columns(const Slice& slice, const Index& column) const override {
    return {slice.rings[1].square(slice.step, column, slice.depth)};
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
};

}  // namespace

Schedule schedule_tensor_dot(const Kernel& kernel, const GpuMachine& machine) {
  const auto make = [](const Kernel& form) { return std::make_shared<HalfProduct>(form); };
  return schedule_on_tensor_cores("tensor_dot", kernel, 1, make, machine);
}

}  // namespace detc::cuda
