#include "backend/cuda/tensor/operand.h"

#include <algorithm>
#include <utility>

#include "backend/cuda/common/vectors.h"
#include "backend/emit/analysis.h"
#include "opt/passes/prepack.h"

namespace detc::cuda {
namespace {

using Kind = Expr::Kind;

/// The narrowest access that `cp.async` has, and that fills a register.
constexpr int kNarrowBytes = 4;

/// Aligned vectors whose lanes are `step` apart along an axis.
struct Vectors {
  int axis, width;
  int64_t step = 1;
};

/// `index` for each of the vectors.
Index over_vectors(const Kernel& kernel, const Index& index, const Vectors& vectors) {
  const auto [axis, width, step] = vectors;
  Position position = {kernel.axis(kBatch), kernel.axis(kM), kernel.axis(kN), kernel.axis(kDepth)};
  const Index number = Index::variable(axis, ceil_div(kernel.extents[axis], width * step));
  position[axis] = (number * width + lanes(width)) * step;
  return flatten({substitute(index, position)}, {1});
}

/// Whether the expressions have one value in each of the vectors.
bool are_uniform(const Kernel& kernel, const std::vector<ExprId>& roots, const Vectors& vectors) {
  return std::ranges::all_of(needed_by(kernel, roots), [&](ExprId id) {
    const Expr& expr = kernel[id];
    const Index index = over_vectors(kernel, expr.index, vectors);
    return width_of(index) == 1 || (expr.kind == Kind::Within && expr.extent % vectors.width == 0 &&
                                    width_of(index / vectors.width) == 1);
  });
}

/// The most aligned steps along the depth, from `steps` up to `most`, over which `root` stays.
int steady_steps(const Kernel& kernel, ExprId root, int steps, int most) {
  while (steps < most && are_uniform(kernel, {root}, {kDepth, 2 * steps})) steps *= 2;
  return steps;
}

bool is_zero(const Expr& expr) { return expr.kind == Kind::Constant && expr.bits == 0; }

std::optional<DotOperand::Copy> find_copy(const Kernel& kernel, ExprId root,
                                          const Vectors& vectors) {
  DotOperand::Copy copy{root};
  const auto selects = [&] {
    return kernel[copy.load].kind == Kind::Apply && kernel[copy.load].op == Op::Select;
  };
  while (selects() && is_zero(kernel[kernel[copy.load].operands[2]])) {
    copy.conditions.push_back(kernel[copy.load].operands[0]);
    copy.load = kernel[copy.load].operands[1];
  }
  std::vector<ExprId> scalars = copy.conditions;
  if (selects() && kernel.extents[vectors.axis] % (vectors.width * vectors.step) == 0) {
    const std::vector<ExprId>& operands = kernel[copy.load].operands;
    scalars.insert(scalars.end(), {operands[0], operands[2]});
    copy.padding = std::exchange(copy.load, operands[1]);
  }
  const Expr& load = kernel[copy.load];
  if (load.kind != Kind::Load ||
      !is_whole_vector(over_vectors(kernel, load.index, vectors), vectors.width)) {
    return std::nullopt;
  }
  std::ranges::copy(dependencies(load), std::back_inserter(scalars));
  if (!are_uniform(kernel, scalars, vectors)) return std::nullopt;
  return copy;
}

/// Gives the operand its widest copy of at least `fewest_bytes`, or else the width at which it is
/// computed. Where elements are loaded singly, neighbouring threads take neighbouring words.
DotOperand with_width(const Kernel& kernel, DotOperand operand, int fewest_bytes) {
  const int axis = operand.vector_axis(), size = size_of(operand.dtype);
  for (int bytes = kAccessBytes; bytes >= std::max(fewest_bytes, size); bytes /= 2) {
    operand.width = bytes / size;
    operand.copy = find_copy(kernel, operand.root, {axis, operand.width, operand.vector_step()});
    if (operand.copy) return operand;
  }
  const int widest = kAccessBytes / size;
  const bool vectors = operand.vector_step() == 1 && kernel.extents[axis] % widest == 0 &&
                       loads_vectors(kernel, operand.root, axis, widest);
  operand.width = vectors || operand.is_turned ? widest : std::max(kNarrowBytes / size, 1);
  return operand;
}

bool lies_along_depth(const Kernel& kernel, ExprId root, int side_axis) {
  return contiguity(kernel, {root}, kDepth) >= contiguity(kernel, {root}, side_axis);
}

}  // namespace

DotOperand DotOperand::of_halves(const Kernel& kernel, int axis) {
  const ExprId root = kernel[product_of(kernel)].operands[axis == kM ? 0 : 1];
  DotOperand operand = with_width(
      kernel, {axis, root, kernel[root].dtype, lies_along_depth(kernel, root, axis)}, kAccessBytes);
  operand.in_panels = operand.copy && !operand.along_depth &&
                      stride_along(kernel, kernel[operand.copy->load], kDepth) == kPanelWidth;
  return operand;
}

DotOperand DotOperand::in_rows(const Kernel& kernel, ExprId root, int steps) {
  constexpr int kMostSteps = 32;
  DotOperand operand{kM, root, kernel[root].dtype, true};
  operand.is_turned = steps == 1 && !lies_along_depth(kernel, root, kM);
  operand.steps = steps == 1 ? 1 : steady_steps(kernel, root, steps, kMostSteps);
  return with_width(kernel, operand, kNarrowBytes);
}

DotOperand DotOperand::in_columns(const Kernel& kernel, ExprId root, int steps) {
  DotOperand operand{kN, root, kernel[root].dtype, false, true};
  operand.steps = steady_steps(kernel, root, steps, kChainRun);
  return with_width(kernel, operand, kNarrowBytes);
}

std::vector<DotOperand> DotOperand::stored_columns(const Kernel& kernel, ExprId root, int steps) {
  constexpr size_t kMostParts = 8;
  const DotOperand whole = in_columns(kernel, root, steps);
  if (whole.copy) return {whole};
  std::vector<DotOperand> parts;
  for (const ExprId id : needed_by(kernel, {root})) {
    const Expr& expr = kernel[id];
    if (expr.kind != Kind::Load || !(expr.varies_with(kN) || expr.varies_with(kDepth))) continue;
    parts.push_back(in_columns(kernel, id, steps));
    if (!parts.back().copy || parts.size() > kMostParts) return {whole};
  }
  return parts;
}

bool DotOperand::is_wide() const { return !is_turned && width * size_of(dtype) == kAccessBytes; }

}  // namespace detc::cuda
