#include "opt/rewrite/ramps.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/checks.h"
#include "frontend/ir/polynomial.h"
#include "opt/rewrite/slices.h"
#include "tensor/element.h"

namespace detc {
namespace {

using Found = std::optional<Ramp>;

/// Larger constants are not read, and longer computations are not followed.
constexpr int64_t kMostElementsRead = 1 << 18;
constexpr int kMaxDepth = 64;
/// No number in a ramp is larger, so that sums of them do not overflow.
constexpr long double kLargest = 0x1p56L;

long double magnitude(const Size& size) { return std::max(-size.low(), size.high()); }

/// Of any element or step.
long double magnitude(const Ramp& ramp, const Shape& shape) {
  long double sum = magnitude(ramp.first);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sum += magnitude(ramp.steps[axis]) * std::max<int64_t>(shape[axis].high(), 1);
  }
  return sum;
}

/// Repeated products could make a formula of any length.
bool is_short(const Size& size) {
  constexpr size_t kMostFactors = 12;
  size_t factors = 0;
  for (const Monomial& monomial : monomials_of(size)) factors += monomial.factors.size();
  return factors <= kMostFactors;
}

/// Whether it is simple enough to follow, and no element wraps around.
bool fits(const Ramp& ramp, const ValueType& type) {
  if (!is_short(ramp.first) || !std::ranges::all_of(ramp.steps, is_short)) return false;
  if (magnitude(ramp, type.shape) > kLargest) return false;
  const ValueRange range = range_of(type.dtype);
  return ramp.least(type.shape).low() >= range.low && ramp.most(type.shape).high() < range.high;
}

Ramp level(const Size& value, Value v) { return {value, Shape(v.rank(), 0)}; }

Ramp scaled(Ramp ramp, const Size& factor) {
  ramp.first *= factor;
  for (Size& step : ramp.steps) step *= factor;
  return ramp;
}

Ramp sum(Ramp a, const Ramp& b) {
  a.first += b.first;
  for (size_t axis = 0; axis < a.steps.size(); ++axis) a.steps[axis] += b.steps[axis];
  return a;
}

/// Each new axis must lie within an old one, or span several that count on from one another.
Found reshaped(const Ramp& x, Value v) {
  const Shape &from = v[0].shape(), &to = v.shape();
  Ramp result = level(x.first, v);
  int64_t old = v[0].rank();
  Size left = 1, step;  // Of the old axes that are taken, and not yet handed out.
  for (int64_t axis = v.rank() - 1; axis >= 0; --axis) {
    while (!divides(to[axis], left)) {
      if (--old < 0) return std::nullopt;
      if (from[old] == 1) continue;
      if (left == 1) step = x.steps[old];
      if (x.steps[old] != step * left) return std::nullopt;
      left *= from[old];
    }
    result.steps[axis] = step;
    step *= to[axis];
    left = exact_quotient(left, to[axis]).value_or(1);
  }
  return result;
}

Found viewed(const Ramp& x, Value v) {
  Ramp result = x;
  switch (v.op()) {
    case Op::Reshape: return reshaped(x, v);
    case Op::Transpose: return Ramp{x.first, pick(x.steps, v.get<AxesAttributes>().axes)};
    case Op::Broadcast:
      result = level(x.first, v);
      for (size_t axis = 0; axis < x.steps.size(); ++axis) {
        result.steps[v.get<AxesAttributes>().axes[axis]] = x.steps[axis];
      }
      return result;
    case Op::Slice:
      for (int64_t axis = 0; axis < v.rank(); ++axis) {
        const auto& [start, step] = v.get<SliceAttributes>();
        result.first += start[axis] * x.steps[axis];
        if (v.shape()[axis].high() > 1) result.steps[axis] *= step[axis];
      }
      return result;
    case Op::Reverse:
      for (const int64_t axis : v.get<AxesAttributes>().axes) {
        result.first += (v.shape()[axis] - 1) * x.steps[axis];
        result.steps[axis] *= -1;
      }
      return result;
    default: return x.is_level() ? Found(level(x.first, v)) : std::nullopt;
  }
}

/// The order of a and b must be the same at every element.
Found ordered(const Ramp& a, const Ramp& b, Value v) {
  const Ramp difference = sum(a, scaled(b, -1));
  const Size least = difference.least(v.shape()), most = difference.most(v.shape());
  const bool never_below = least.low() >= 0, never_above = most.high() <= 0;
  const bool below = most.high() < 0, above = least.low() > 0;
  const auto decided = [&](bool holds, bool fails) {
    return holds || fails ? Found(level(holds ? 1 : 0, v)) : std::nullopt;
  };
  switch (v.op()) {
    case Op::Minimum: return never_above ? Found(a) : never_below ? Found(b) : std::nullopt;
    case Op::Maximum: return never_below ? Found(a) : never_above ? Found(b) : std::nullopt;
    case Op::Eq: return decided(never_below && never_above, below || above);
    case Op::Ne: return decided(below || above, never_below && never_above);
    case Op::Lt: return decided(below, never_below);
    case Op::Le: return decided(never_above, above);
    case Op::Gt: return decided(above, never_above);
    default: return decided(never_below, below);
  }
}

Found combined(const Ramp& a, const Ramp& b, Value v) {
  switch (v.op()) {
    case Op::Add: return sum(a, b);
    case Op::Sub: return sum(a, scaled(b, -1));
    case Op::Mul:
      if (magnitude(a, v.shape()) * magnitude(b, v.shape()) > kLargest) return std::nullopt;
      if (a.is_level()) return scaled(b, a.first);
      return b.is_level() ? Found(scaled(a, b.first)) : std::nullopt;
    default: return ordered(a, b, v);
  }
}

}  // namespace

bool Ramp::is_level() const { return all_equal_to(steps, 0); }

Size Ramp::least(const Shape& shape) const {
  Size sum = first;
  for (size_t axis = 0; axis < shape.size(); ++axis) sum += min(steps[axis], 0) * (shape[axis] - 1);
  return sum;
}

Size Ramp::most(const Shape& shape) const {
  Size sum = first;
  for (size_t axis = 0; axis < shape.size(); ++axis) sum += max(steps[axis], 0) * (shape[axis] - 1);
  return sum;
}

std::optional<Ramp> ramp_of(const Tensor& tensor) {
  const Dims& shape = tensor.type().shape;
  const Dims strides = strides_of(shape);
  const auto is_small = [&](int64_t i) { return std::abs(value_at(tensor, i)) <= kLargest; };
  const auto at = [&](int64_t i) { return static_cast<int64_t>(value_at(tensor, i)); };
  if (tensor.type().elements() == 0 || !is_small(0)) return std::nullopt;
  Dims steps(shape.size(), 0);
  // Each element must be one step from the one before it on its outermost axis that is not 0.
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t stride = strides[axis];
    for (int64_t i = stride; i < stride * shape[axis]; ++i) {
      if (!is_small(i)) return std::nullopt;
      const int64_t step = at(i) - at(i - stride);
      if (i == stride) steps[axis] = step;
      if (step != steps[axis]) return std::nullopt;
    }
  }
  return Ramp{at(0), steps};
}

const std::optional<Ramp>& Ramps::find(Value v, int depth) {
  if (const auto found = known_.find(v.id()); found != known_.end()) return found->second;
  const bool may_be = !is_float(v.dtype()) && depth < kMaxDepth && v.type().elements() != 0;
  Found ramp = may_be ? derive(v, depth + 1) : std::nullopt;
  for (int64_t axis = 0; ramp && axis < v.rank(); ++axis) {
    if (v.shape()[axis] == 1) ramp->steps[axis] = 0;
  }
  return known_[v.id()] = ramp && fits(*ramp, v.type()) ? ramp : std::nullopt;
}

std::optional<Ramp> Ramps::derive(Value v, int depth) {
  const auto operand = [&](size_t i) -> const Found& { return find(v[i], depth); };
  switch (v.op()) {
    case Op::Constant:
      return v.type().elements().fixed() <= kMostElementsRead ? ramp_of(v.get<Tensor>())
                                                              : std::nullopt;
    case Op::Size: return level(v.get<SizeAttributes>().size, v);
    case Op::Iota: return Ramp{0, with_entry(Shape(v.rank(), 0), v.get<AxisAttributes>().axis, 1)};
    case Op::Convert:
    case Op::Check: return operand(0);
    case Op::Neg: return operand(0) ? Found(scaled(*operand(0), -1)) : std::nullopt;
    case Op::Select: {
      const Found& condition = operand(0);
      if (!condition || !condition->is_level() || !condition->first.is_fixed()) return std::nullopt;
      return operand(condition->first != 0 ? 1 : 2);
    }
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Minimum:
    case Op::Maximum: break;
    default:
      if (const std::optional<Value> part = slice_of_one_part(v)) return find(*part, depth);
      if (v.op() >= Op::Reshape && v.op() <= Op::Window) {
        return operand(0) ? viewed(*operand(0), v) : std::nullopt;
      }
      if (!is_comparison(v.op())) return std::nullopt;
  }
  return operand(0) && operand(1) ? combined(*operand(0), *operand(1), v) : std::nullopt;
}

}  // namespace detc
