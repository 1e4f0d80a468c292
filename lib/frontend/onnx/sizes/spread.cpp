#include "frontend/onnx/sizes/spread.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "frontend/ir/sources.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

constexpr int64_t kMostElements = 1 << 18;
constexpr int64_t kFarthest = 4 * kMaxElements;

using End = std::optional<Size>;

/// f(a, b), if both are known.
template <class F>
End both(const End& a, const End& b, F f) {
  return a && b ? End(f(*a, *b)) : std::nullopt;
}
End lesser(const End& a, const End& b) { return a && b ? min(*a, *b) : a ? a : b; }
End greater(const End& a, const End& b) { return a && b ? max(*a, *b) : a ? a : b; }
End negated(const End& a) { return a ? End(-*a) : std::nullopt; }

Extent negated(const Extent& a) { return {negated(a.most), negated(a.least)}; }
Extent sum(const Extent& a, const Extent& b) {
  return {both(a.least, b.least, std::plus()), both(a.most, b.most, std::plus())};
}
Extent hull(const Extent& a, const Extent& b) {
  return {both(a.least, b.least, min), both(a.most, b.most, max)};
}
Extent of_maximum(const Extent& a, const Extent& b) {
  return {greater(a.least, b.least), both(a.most, b.most, max)};
}
Extent of_minimum(const Extent& a, const Extent& b) {
  return {both(a.least, b.least, min), lesser(a.most, b.most)};
}
bool is_never_negative(const Extent& a) { return a.least && a.least->low() >= 0; }
bool is_single(const Extent& a) { return a.least && a.least == a.most; }
/// Whether a + margin <= b for all that they hold.
bool lies_below(const Extent& a, const Extent& b, int64_t margin) {
  return a.most && b.least && surely(*a.most + margin <= *b.least);
}

/// Known if one of the two is a single number of known sign.
Extent scaled(Extent a, Extent b) {
  if (!is_single(b)) std::swap(a, b);
  if (!is_single(b)) return {};
  Extent ends{both(a.least, b.least, std::multiplies()), both(a.most, b.least, std::multiplies())};
  if (b.least->low() >= 0) return ends;
  return b.least->high() <= 0 ? Extent{ends.most, ends.least} : Extent();
}

Extent times(const Extent& a, const Extent& b) {
  if (!is_never_negative(a) || !is_never_negative(b)) return scaled(a, b);
  return {*a.least * *b.least, both(a.most, b.most, std::multiplies())};
}

Extent quotient(const Extent& a, const Extent& b, DType dtype) {
  if (!is_never_negative(a) || !is_never_negative(b)) return {};
  if (b.least->low() < 1) return {0, is_float(dtype) ? std::nullopt : a.most};
  return {0, is_float(dtype) ? both(a.most, b.least,
                                    [](const Size& x, const Size& y) { return ceil_div(x, y); })
                             : both(a.most, b.least, std::divides())};
}

Extent magnitude(const Extent& a) { return {0, both(a.most, negated(a.least), max)}; }

/// `a + margin <= b`, as a `bool`.
Extent truth(const Extent& a, const Extent& b, int64_t margin) {
  return {lies_below(a, b, margin) ? 1 : 0, lies_below(b, a, 1 - margin) ? 0 : 1};
}

/// Gives way at the ends that are too far off to compute with, such as those of a `Clip` with none.
Extent within_reach(Extent extent) {
  if (extent.least && extent.least->high() < -kFarthest) extent.least.reset();
  if (extent.least && extent.least->low() > kFarthest) extent.least = kFarthest;
  if (extent.most && extent.most->low() > kFarthest) extent.most.reset();
  if (extent.most && extent.most->high() < -kFarthest) extent.most = -kFarthest;
  return extent;
}

Extent of_constant(Value value, ConstantFolder& constants) {
  const int64_t count = value.type().elements().fixed();
  if (count == 0 || count > kMostElements) return {};
  const std::optional<Tensor> tensor = constants.compute(value, 0.25);
  if (!tensor) return {};
  double least = INFINITY, most = -INFINITY;
  for (int64_t i = 0; i < count; ++i) {
    const double element = number_of(tensor->bits(i), value.dtype());
    least = std::min(least, std::floor(element));
    most = std::max(most, std::ceil(element));
  }
  const auto end = [](double number) {
    return static_cast<int64_t>(std::clamp<double>(number, -2 * kFarthest, 2 * kFarthest));
  };
  return within_reach({end(least), end(most)});
}

Extent held_by(DType dtype) {
  return {std::max(index_of(lowest_integer(dtype), dtype), -kFarthest),
          std::min(index_of(highest_integer(dtype), dtype), kFarthest)};
}

/// The parts of a Concat that a slice of it may reach.
std::vector<Value> parts_in(Value slice) {
  const int64_t axis = slice[0].get<AxisAttributes>().axis;
  const auto& [start, step] = slice.get<SliceAttributes>();
  const Size first = start[axis], last = first + (slice.shape()[axis] - 1) * step[axis];
  std::vector<Value> parts;
  Size end;
  for (const Value part : slice[0].operands()) {
    const Size begin = std::exchange(end, end + part.shape()[axis]);
    if (maybe(first < end) && maybe(last >= begin)) parts.push_back(part);
  }
  return parts;
}

using OfValue = std::function<Extent(Value)>;

Extent either(const std::vector<Value>& values, const OfValue& of) {
  std::optional<Extent> all;
  for (const Value value : values) all = all ? hull(*all, of(value)) : of(value);
  return all.value_or(Extent());
}

/// The rules for the ops that positions are made with, as if nothing wrapped.
Extent of_positions(Value value, const OfValue& of) {
  switch (value.op()) {
    case Op::Size: return {value.get<SizeAttributes>().size, value.get<SizeAttributes>().size};
    case Op::Iota: return {0, value.shape()[value.get<AxisAttributes>().axis] - 1};
    case Op::Convert:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Broadcast:
    case Op::Reverse:
    case Op::Gather: return of(value[0]);
    case Op::Slice: return value[0].op() == Op::Concat ? either(parts_in(value), of) : of(value[0]);
    case Op::Add: return sum(of(value[0]), of(value[1]));
    case Op::Sub: return sum(of(value[0]), negated(of(value[1])));
    case Op::Mul: return scaled(of(value[0]), of(value[1]));
    case Op::Fma: return sum(scaled(of(value[0]), of(value[1])), of(value[2]));
    case Op::Concat: return either(value.operands(), of);
    case Op::Select: return either({value[1], value[2]}, of);
    default: return {};
  }
}

/// Gives up on a value that may have wrapped.
class Proof {
 public:
  explicit Proof(ConstantFolder& constants) : constants_(constants) {}

  Extent of(Value value) {
    if (!is_integer(value.dtype()) || ++visits_ > kMostVisits) return {};
    Extent extent = constants_.is_constant(value)
                        ? of_constant(value, constants_)
                        : of_positions(value, [&](Value operand) { return of(operand); });
    const Extent held = held_by(value.dtype());
    const bool fits = extent.least && extent.least->low() >= held.least->fixed() && extent.most &&
                      extent.most->high() <= held.most->fixed();
    return fits ? extent : Extent();
  }

 private:
  static constexpr int kMostVisits = 64;

  ConstantFolder& constants_;
  int visits_ = 0;
};

class Estimate {
 public:
  Estimate(SizeFolder& sizes, const std::function<Extent(int64_t)>& of_input)
      : sizes_(sizes), of_input_(of_input) {}

  /// Of one element, or without a position of all.
  Extent of(Value value, const std::optional<Shape>& position = {}) {
    const Key key{value.id(), position ? join(*position) : "all"};
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (known_.size() > kMostVisits || depth_ >= kDeepest) return fitted({}, value.dtype());
    ++depth_;
    Extent extent;
    try {
      extent = position ? of_element({value, *position}) : unwrapped(value, position);
    } catch (const Error&) {
      extent = {};  // An end is too large to write down.
    }
    --depth_;
    return known_[key] = fitted(extent, value.dtype());
  }

 private:
  using Key = std::pair<NodeId, std::string>;
  static constexpr size_t kMostVisits = 1024;
  static constexpr int kDeepest = 96;

  /// The end of a wide dtype is of no use as a bound.
  static Extent fitted(Extent extent, DType dtype) {
    extent = within_reach(extent);
    if (is_float(dtype)) return extent;
    Extent held = held_by(dtype);
    const bool is_narrow = size_of(dtype) < 4;
    if (!is_narrow && extent.most && extent.most->low() >= held.most->fixed()) extent.most.reset();
    if (!is_narrow && is_signed(dtype)) {
      if (extent.least && extent.least->high() <= held.least->fixed()) extent.least.reset();
      return extent;
    }
    const bool may_wrap = !is_signed(dtype) ? !is_never_negative(extent)
                                            : !extent.least || maybe(*extent.least < *held.least);
    if (!is_narrow) return may_wrap ? Extent{0, {}} : extent;
    return may_wrap || !extent.most || maybe(*extent.most > *held.most) ? held : extent;
  }

  Extent of_element(const Element& element) {
    if (!is_float(element.value.dtype())) {
      if (const std::optional<Number> number = sizes_.compute(element, surely))
        return {size_of_number(*number), size_of_number(*number)};
    }
    const std::optional<Element> source = sizes_.source_of(element);
    return source ? of(source->value, source->position)
                  : unwrapped(element.value, element.position);
  }

  Extent unwrapped(Value value, const std::optional<Shape>& position) {
    if (sizes_.constants().is_constant(value)) return of_constant(value, sizes_.constants());
    const OfValue of_operand = [&](Value operand) {
      return of(operand, is_elementwise(value.op()) ? position : std::nullopt);
    };
    const auto x = [&] { return of_operand(value[0]); };
    const auto y = [&] { return of_operand(value[1]); };
    if (is_comparison(value.op()))
      return is_float(value[0].dtype()) ? Extent() : compared(value.op(), x(), y());
    const Shape& shape = (value.node().operands.empty() ? value : value[0]).shape();
    if (const std::optional<Size> places = places_counted(value.node(), shape))
      return {0, max(*places - 1, 0)};
    switch (value.op()) {
      case Op::Input: return of_input_(value.get<InputAttributes>().index);
      case Op::Convert: return value.dtype() == DType::Bool ? Extent() : x();
      case Op::Floor:
      case Op::Ceil:
      case Op::Round:
      case Op::Trunc: return x();
      case Op::Neg: return negated(x());
      case Op::Abs: return magnitude(x());
      case Op::Sqrt: return {0, x().most};
      case Op::Exp: return {0, {}};
      case Op::Sigmoid: return {0, 1};
      case Op::Sign:
      case Op::Tanh:
      case Op::Erf:
      case Op::Sin:
      case Op::Cos: return {-1, 1};
      case Op::Mul: return times(x(), y());
      case Op::Fma: return sum(times(x(), y()), of_operand(value[2]));
      case Op::Div: return quotient(x(), y(), value.dtype());
      case Op::Rem: return remainder(x(), y(), value.dtype());
      case Op::Minimum: return of_minimum(x(), y());
      case Op::Maximum: return of_maximum(x(), y());
      case Op::Select: return selected(value, of_operand);
      case Op::Check: return narrowest(x(), allowed_by(value));
      case Op::Reduce: return reduced(value, x());
      case Op::Scan: return scanned(value, x());
      case Op::Joined: return numeric(either(value.operands(), of_operand));
      case Op::Stacked: return numeric(x());
      case Op::Window:
      case Op::Pad:
      case Op::DynamicUpdateSlice: return passed_on(value, of_operand);
      default: return of_positions(value, of_operand);
    }
  }

  static Extent compared(Op op, const Extent& a, const Extent& b) {
    const bool differ = lies_below(a, b, 1) || lies_below(b, a, 1);
    switch (op) {
      case Op::Eq: return {0, differ ? 0 : 1};
      case Op::Ne: return {differ ? 1 : 0, 1};
      case Op::Lt: return truth(a, b, 1);
      case Op::Le: return truth(a, b, 0);
      case Op::Gt: return truth(b, a, 1);
      default: return truth(b, a, 0);
    }
  }

  static Extent remainder(const Extent& a, const Extent& b, DType dtype) {
    const End most = both(magnitude(b).most, is_float(dtype) ? 0 : 1, std::minus());
    return is_never_negative(a) ? Extent{0, lesser(a.most, most)} : Extent{negated(most), most};
  }

  static Extent selected(Value select, const OfValue& of) {
    const Extent flag = of(select[0]);
    if (flag.least == 1 || flag.most == 0) return of(select[flag.least == 1 ? 1 : 2]);
    return either({select[1], select[2]}, of);
  }

  static Extent allowed_by(Value check) {
    const CheckSpec& spec = check.get<CheckSpec>();
    if (check.node().operands.size() > 1 || spec.low < -kMaxElements || spec.high > kMaxElements)
      return {};
    return {static_cast<int64_t>(spec.low), static_cast<int64_t>(spec.high) - 1};
  }

  static Extent reduced(Value reduce, const Extent& term) {
    const auto& attributes = reduce.get<ReduceAttributes>();
    const Size count = product(pick(reduce[0].shape(), attributes.axes));
    if (attributes.combine == Combine::Add) return scaled(term, {count, count});
    if (attributes.combine != Combine::Min && attributes.combine != Combine::Max) return {};
    // The maximum of no terms is the lowest number.
    return count.low() > 0 ? term : Extent{{}, term.most};
  }

  static Extent scanned(Value scan, const Extent& term) {
    const auto& [axis, combine] = scan.get<ScanAttributes>();
    const Size& count = scan.shape()[axis];
    if (combine != Combine::Add) return combine == Combine::Mul ? Extent() : term;
    if (is_never_negative(term)) return {term.least, scaled(term, {count, count}).most};
    return scaled(hull(term, {0, 0}), {count, count});
  }

  /// Without the dimensions of a region, which cannot be named outside it.
  static Extent numeric(const Extent& x) {
    const auto end = [](const End& given, bool is_least) -> End {
      if (!given) return given;
      const int64_t number = is_least ? given->low() : given->high();
      return std::abs(number) < kMaxElements ? End(number) : std::nullopt;
    };
    return {end(x.least, true), end(x.most, false)};
  }

  static Extent passed_on(Value view, const OfValue& of) {
    std::vector<Value> sources;
    for (const NodeId id : sources_of(view.node())) sources.emplace_back(&view.builder(), id);
    return either(sources, of);
  }

  SizeFolder& sizes_;
  const std::function<Extent(int64_t)>& of_input_;
  std::map<Key, Extent> known_;
  int depth_ = 0;
};

}  // namespace

std::optional<Spread> spread_of(Value integers, ConstantFolder& constants) try {
  const auto [least, most] = Proof(constants).of(integers);
  return least && most ? std::optional(Spread{*least, *most}) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // An end is too large to write down.
}

Extent narrowest(const Extent& a, const Extent& b) {
  return {greater(a.least, b.least), lesser(a.most, b.most)};
}

Extent extent_of(const Element& element, SizeFolder& sizes,
                 const std::function<Extent(int64_t)>& of_input) {
  return Estimate(sizes, of_input).of(element.value, element.position);
}

}  // namespace detc::onnx
