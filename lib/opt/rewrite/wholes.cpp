#include "opt/rewrite/wholes.h"

#include <algorithm>

namespace detc {
namespace {

constexpr int kMaxDepth = 32;
/// No whole is larger, so its size can be computed.
constexpr long double kMostElements = 0x1p48L;

/// The ranged sizes, with the product of the fixed ones before, between and after them.
Shape outline(const Shape& shape) {
  Shape sizes = {1};
  for (const Size& size : shape) {
    if (size.is_fixed()) {
      sizes.back() *= size;
    } else {
      sizes.insert(sizes.end(), {size, 1});
    }
  }
  return sizes;
}

bool stays_inside_at_bounds(Value slice) {
  const auto& [start, step] = slice.get<SliceAttributes>();
  for (int64_t axis = 0; axis < slice.rank(); ++axis) {
    const Size last = start[axis] + Size(slice.shape()[axis].high() - 1) * step[axis];
    if (!last.is_fixed() || last.fixed() >= slice[0].shape()[axis].high()) return false;
  }
  return true;
}

/// Whether each element is made from the same elements of the operands at all sizes.
bool ignores_sizes(Value v) {
  switch (v.op()) {
    case Op::Iota:
    case Op::Transpose:
    case Op::Broadcast:
    case Op::Scan: return true;
    case Op::Reshape: return outline(v.shape()) == outline(v[0].shape());
    case Op::Slice: return stays_inside_at_bounds(v);
    case Op::Concat:
      return std::ranges::all_of(v.operands(), [&](Value part) {
        return part.shape()[v.get<AxisAttributes>().axis].is_fixed();
      });
    case Op::Gather: {
      const auto& indexing = v.get<Indexing>();
      return v[0].type().is_fixed() && indexing.limits.is_fixed() &&
             std::ranges::all_of(indexing.follows, [&](int64_t axis) {
               return axis < 0 || v.shape()[axis].is_fixed();
             });
    }
    case Op::Dot: return v[0].shape()[2].is_fixed();
    default: return is_elementwise(v.op());
  }
}

bool is_huge(const Dims& shape) {
  long double elements = 1;
  for (const int64_t size : shape) elements *= size;
  return elements > kMostElements;
}

}  // namespace

std::optional<Value> Wholes::find(Value v, int depth) {
  if (v.type().is_fixed()) return v;
  if (const auto found = known_.find(v.id()); found != known_.end()) return found->second;
  std::optional<Value>& whole = known_[v.id()];
  if (depth == kMaxDepth || !ignores_sizes(v) || is_huge(v.shape().high())) return std::nullopt;
  std::vector<Value> operands = v.operands();
  for (Value& operand : operands) {
    const std::optional<Value> found = find(operand, depth + 1);
    if (!found) return std::nullopt;
    operand = *found;
  }
  if (v.op() == Op::Slice && operands[0].shape() == v.shape().high()) return whole = operands[0];
  return whole = v.builder().add(v.op(), v.type().high(), operands, v.node().attributes);
}

}  // namespace detc
