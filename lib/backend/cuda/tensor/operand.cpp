#include "backend/cuda/tensor/operand.h"

#include <algorithm>

#include "backend/cuda/common/vectors.h"
#include "backend/cuda/tensor/mma.h"
#include "backend/emit/analysis.h"
#include "opt/passes/prepack.h"

namespace detc::cuda {
namespace {

using Kind = Expr::Kind;

/// `index` for each aligned vector of 8 steps along the axis.
Index over_vectors(const Kernel& kernel, const Index& index, int axis) {
  constexpr int kWidth = kMatrixSide;
  Position position = {kernel.axis(kBatch), kernel.axis(kM), kernel.axis(kN), kernel.axis(kDepth)};
  position[axis] =
      Index::variable(axis, ceil_div(kernel.extents[axis], kWidth)) * kWidth + lanes(kWidth);
  return flatten({substitute(index, position)}, {1});
}

/// Whether the expression has one value in each aligned vector, if its dependencies have.
bool keeps_uniform(const Kernel& kernel, const Expr& expr, int axis) {
  const Index index = over_vectors(kernel, expr.index, axis);
  return width_of(index) == 1 || (expr.kind == Kind::Within && expr.extent % kMatrixSide == 0 &&
                                  width_of(index / kMatrixSide) == 1);
}

bool is_zero(const Expr& expr) { return expr.kind == Kind::Constant && expr.bits == 0; }

std::optional<DotOperand::Copy> find_copy(const Kernel& kernel, ExprId root, int axis) {
  DotOperand::Copy copy{root};
  while (kernel[copy.load].kind == Kind::Apply && kernel[copy.load].op == Op::Select &&
         is_zero(kernel[kernel[copy.load].operands[2]])) {
    copy.conditions.push_back(kernel[copy.load].operands[0]);
    copy.load = kernel[copy.load].operands[1];
  }
  const Expr& load = kernel[copy.load];
  if (load.kind != Kind::Load ||
      !is_whole_vector(over_vectors(kernel, load.index, axis), kMatrixSide)) {
    return std::nullopt;
  }
  std::vector<ExprId> scalars = dependencies(load);
  scalars.insert(scalars.end(), copy.conditions.begin(), copy.conditions.end());
  const auto uniform = [&](ExprId id) { return keeps_uniform(kernel, kernel[id], axis); };
  if (!std::ranges::all_of(needed_by(kernel, scalars), uniform)) return std::nullopt;
  copy.conditions.insert(copy.conditions.end(), load.operands.begin(), load.operands.end());
  return copy;
}

/// Where elements are loaded singly, neighbouring threads take neighbouring pairs.
int computed_width(const Kernel& kernel, ExprId root, int axis) {
  const bool vectors =
      kernel.extents[axis] % kMatrixSide == 0 && loads_vectors(kernel, root, axis, kMatrixSide);
  return vectors ? kMatrixSide : 2;
}

}  // namespace

DotOperand::DotOperand(const Kernel& kernel, int axis)
    : side_axis(axis),
      root(kernel[product_of(kernel)].operands[axis == kM ? 0 : 1]),
      along_depth(contiguity(kernel, {root}, kDepth) >= contiguity(kernel, {root}, axis)),
      copy(find_copy(kernel, root, vector_axis())) {
  width = copy ? kMatrixSide : computed_width(kernel, root, vector_axis());
  in_panels =
      copy && !along_depth && stride_along(kernel, kernel[copy->load], kDepth) == kPanelWidth;
}

}  // namespace detc::cuda
