#include "backend/cuda/common/vectors.h"

#include <algorithm>

#include "backend/emit/analysis.h"

namespace detc::cuda {
namespace {

/// Any position at which `width` lanes lie along the axis, aligned.
Position any_vector(const Kernel& kernel, int axis, int width) {
  Position position(kernel.extents.size());
  for (int each = 0; each < std::ssize(position); ++each) position[each] = kernel.axis(each);
  position[axis] =
      Index::variable(axis, ceil_div(kernel.extents[axis], width)) * width + lanes(width);
  return position;
}

Index placed(const Index& index, const Position& position) {
  return flatten({substitute(index, position)}, {1});
}

/// Whether it is a load that needs no mask here, even past an extent.
bool is_safe_vector(const Kernel& kernel, const Expr& expr, const Position& position, int width) {
  if (expr.kind != Expr::Kind::Load || !dependencies(expr).empty()) return false;
  const Parameter& parameter = kernel.parameters[expr.parameter];
  const Index index = placed(expr.index, position);
  return !parameter.writes && is_whole_vector(index, width) && index.low() >= 0 &&
         surely(index.highest() < parameter.elements);
}

/// `padded_vector`, for an extent that is not 0.
Reg clamped_vector(Frame& frame, Position position, ExprId root, int axis) {
  const Kernel& kernel = frame.kernel();
  const int along = width_of(position[axis]);
  const Bound vectors{position[axis] / along, kernel.extents[axis] / along};
  position[axis] = frame.clamp(vectors.index, vectors.extent) * along + lanes(along);
  Elements at = with_safe_vectors(frame, std::move(position), root);
  const Reg value = splat(at[root], at.width()), inside = frame.holds(vectors);
  return inside.defined() ? select(inside, value, constant_bits(value.dtype(), 0)) : value;
}

}  // namespace

Index rotated(Frame& frame, const Index& number, const Index& start, int length) {
  const Reg place = frame.value(number, DType::I32) - frame.value(start % length, DType::I32);
  return frame.variable(place & (length - 1), length);
}

Index start_of(const Index& index, const Position& position) {
  bool reads_data = false;
  for_each_atom(index, [&](const Atom& atom) { reads_data |= atom.kind == Atom::Kind::Data; });
  return reads_data ? Index(0) : placed(index, position);
}

bool is_whole_vector(const Index& index, int width) {
  const Index first = index - lanes(width);
  return width_of(first) == 1 && first % width == 0;
}

bool keeps_vectors(const Kernel& kernel, const Index& index, int axis, int width) {
  const Index at = placed(index, any_vector(kernel, axis, width));
  return width_of(at) == 1 || is_whole_vector(at, width) ||
         is_whole_vector(at + lanes(width) * 2 - (width - 1), width);  // Backwards.
}

bool loads_vectors(const Kernel& kernel, ExprId root, int axis, int width) {
  const Position position = any_vector(kernel, axis, width);
  return std::ranges::all_of(needed_by(kernel, {root}), [&](ExprId id) {
    const Expr& expr = kernel[id];
    if (expr.kind != Expr::Kind::Load || !expr.varies_with(axis)) return true;
    if (kernel.extents[axis] % width != 0) return is_safe_vector(kernel, expr, position, width);
    return keeps_vectors(kernel, expr.index, axis, width) &&
           std::ranges::all_of(assumptions(expr.index), [&](const Bound& bound) {
             return bound.extent % width == 0 ? keeps_vectors(kernel, bound.index, axis, width)
                                              : width_of(placed(bound.index, position)) == 1;
           });
  });
}

Elements with_safe_vectors(Frame& frame, Position position, ExprId root) {
  const Kernel& kernel = frame.kernel();
  Elements at(frame, std::move(position));
  for (const ExprId id : needed_by(kernel, {root})) {
    const Expr& expr = kernel[id];
    if (!is_safe_vector(kernel, expr, at.position(), at.width())) continue;
    const Index first = placed(expr.index, at.position()) - lanes(at.width());
    at.provide(id, load(frame.address(frame.parameter(expr.parameter), first), at.width()));
  }
  return at;
}

Reg padded_vector(Frame& frame, const Position& position, ExprId root, int axis) {
  const Condition has_any = frame.kernel().extents[axis] > 0;
  if (surely(has_any)) return clamped_vector(frame, position, root, axis);
  int width = 1;
  for (const Index& index : position) width = std::max(width, width_of(index));
  const Variable value(splat(constant_bits(frame.kernel()[root].dtype, 0), width));
  frame.if_sizes(has_any, [&] { value.set(clamped_vector(frame, position, root, axis)); });
  return value.get();
}

}  // namespace detc::cuda
