#include "frontend/onnx/sizes/spread.h"

#include <algorithm>
#include <utility>

#include "frontend/ir/scalar.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

constexpr int kMostVisits = 64;
constexpr int64_t kMostElements = 1 << 18;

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

class Search {
 public:
  explicit Search(ConstantFolder& constants) : constants_(constants) {}

  /// Nothing if the value may have wrapped.
  std::optional<Spread> of(Value value) {
    const DType dtype = value.dtype();
    if (!is_integer(dtype) || ++visits_ > kMostVisits) return std::nullopt;
    const std::optional<Spread> spread = unwrapped(value);
    const int64_t farthest = 4 * kMaxElements;
    const bool fits =
        spread &&
        spread->least.low() >= std::max(index_of(lowest_integer(dtype), dtype), -farthest) &&
        spread->most.high() <= std::min(index_of(highest_integer(dtype), dtype), farthest);
    return fits ? spread : std::nullopt;
  }

 private:
  std::optional<Spread> unwrapped(Value value) {
    if (constants_.is_constant(value)) return of_constant(value);
    switch (value.op()) {
      case Op::Size:
        return Spread{value.get<SizeAttributes>().size, value.get<SizeAttributes>().size};
      case Op::Iota: return Spread{0, value.shape()[value.get<AxisAttributes>().axis] - 1};
      case Op::Convert:
      case Op::Reshape:
      case Op::Transpose:
      case Op::Broadcast:
      case Op::Reverse:
      case Op::Gather: return of(value[0]);
      case Op::Slice: return value[0].op() == Op::Concat ? either(parts_in(value)) : of(value[0]);
      case Op::Add: return sum(of(value[0]), of(value[1]));
      case Op::Sub: return sum(of(value[0]), times(of(value[1]), Spread{-1, -1}));
      case Op::Mul: return times(of(value[0]), of(value[1]));
      case Op::Fma: return sum(times(of(value[0]), of(value[1])), of(value[2]));
      case Op::Concat: return either(value.operands());
      case Op::Select: return either({value[1], value[2]});
      default: return std::nullopt;
    }
  }

  std::optional<Spread> of_constant(Value value) {
    const int64_t count = value.type().elements().fixed();
    if (count == 0 || count > kMostElements) return std::nullopt;
    const std::optional<Tensor> tensor = constants_.compute(value, 0.25);
    if (!tensor) return std::nullopt;
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t element = index_of(tensor->bits(i), value.dtype());
      least = std::min(least, element);
      most = std::max(most, element);
    }
    return Spread{least, most};
  }

  std::optional<Spread> either(const std::vector<Value>& values) {
    std::optional<Spread> all;
    for (const Value value : values) {
      const std::optional<Spread> one = of(value);
      if (!one) return std::nullopt;
      all = all ? Spread{min(all->least, one->least), max(all->most, one->most)} : one;
    }
    return all;
  }

  static std::optional<Spread> sum(const std::optional<Spread>& a, const std::optional<Spread>& b) {
    if (!a || !b) return std::nullopt;
    return Spread{a->least + b->least, a->most + b->most};
  }

  /// One of the two must be a single number of known sign.
  static std::optional<Spread> times(std::optional<Spread> a, std::optional<Spread> b) {
    if (!a || !b) return std::nullopt;
    if (b->least != b->most) std::swap(a, b);
    const Size& factor = b->least;
    if (factor != b->most) return std::nullopt;
    if (factor.low() >= 0) return Spread{a->least * factor, a->most * factor};
    if (factor.high() <= 0) return Spread{a->most * factor, a->least * factor};
    return std::nullopt;
  }

  ConstantFolder& constants_;
  int visits_ = 0;
};

}  // namespace

std::optional<Spread> spread_of(Value integers, ConstantFolder& constants) try {
  return Search(constants).of(integers);
} catch (const Error&) {
  return std::nullopt;  // An end is too large to write down.
}

}  // namespace detc::onnx
