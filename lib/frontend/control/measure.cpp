#include "frontend/control/measure.h"

#include "frontend/ir/checks.h"
#include "support/error.h"
#include "tensor/element.h"

namespace detc {
namespace {

/// Each step may have two operands, so this bounds the work.
constexpr int kDeepest = 8;
/// So that no arithmetic below can wrap.
constexpr int64_t kLargest = int64_t{1} << 60;

std::optional<Size> combined(Op op, const Size& a, const Size& b) {
  switch (op) {
    case Op::Eq: return same_size(a, b).indicator();
    case Op::Ne: return 1 - same_size(a, b).indicator();
    case Op::Lt: return (a < b).indicator();
    case Op::Le: return (a <= b).indicator();
    case Op::Gt: return (a > b).indicator();
    case Op::Ge: return (a >= b).indicator();
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::And:
    case Op::Minimum: return min(a, b);
    case Op::Or:
    case Op::Maximum: return max(a, b);
    default: return std::nullopt;
  }
}

std::optional<Size> size_within(Value x, int depth);

std::optional<Size> size_of_node(Value x, int depth) {
  const Op op = x.op();
  if (op == Op::Size) return x.get<SizeAttributes>().size;
  if (op == Op::Constant) {
    const long double value = value_at(x.get<Tensor>(), 0);
    return std::abs(value) <= kLargest ? std::optional<Size>(static_cast<int64_t>(value))
                                       : std::nullopt;
  }
  const bool is_bool = x.dtype() == DType::Bool;
  const bool is_unary =
      op == Op::Reshape || op == Op::Broadcast || op == Op::Convert || op == Op::Not;
  if (!is_unary && (!is_elementwise(op) || x.node().operands.size() != 2)) return std::nullopt;
  if (!is_bool && (op == Op::Not || op == Op::And || op == Op::Or)) return std::nullopt;
  std::optional<Size> a = size_within(x[0], depth - 1);
  if (!a) return a;
  if (op == Op::Not) return 1 - *a;
  if (op == Op::Convert && is_bool)
    return a->low() >= 0 ? min(*a, 1) : 1 - same_size(*a, 0).indicator();
  if (is_unary) return a;
  const std::optional<Size> b = size_within(x[1], depth - 1);
  return b ? combined(op, *a, *b) : b;
}

std::optional<Size> size_within(Value x, int depth) {
  if (depth == 0 || is_float(x.dtype()) || x.type().elements() != 1) return std::nullopt;
  std::optional<Size> size = size_of_node(x, depth);
  if (!size) return size;
  const ValueRange held = range_of(x.dtype());
  const bool fits = size->low() >= std::max<long double>(held.low, -kLargest) &&
                    size->high() < std::min<long double>(held.high, kLargest);
  return fits ? size : std::nullopt;
}

}  // namespace

std::optional<Size> known_size(Value x) { return size_within(x, kDeepest); }

Size measure(Value x, const std::string& name, FoundDim dim) {
  DETC_ASSERT(!is_float(x.dtype()) && x.type().elements() == 1);
  if (dim.range.low == dim.range.high) return dim.range.low;
  Builder& builder = x.builder();
  Value scalar = reshape(x, {});
  if (x.dtype() == DType::U64) {
    scalar = elementwise(Op::Minimum, {scalar, builder.splat(scalar.type(), INT64_MAX)});
  }
  scalar = convert(scalar, DType::I64);
  const std::string unique = builder.control().add_dim(name, std::move(dim), builder.region());
  builder.add(Op::Measure, scalar.type(), {scalar}, MeasureAttributes{unique});
  return builder.control().size_of(unique);
}

Size truth_of(Value flag, const std::string& name) {
  DETC_ASSERT(flag.dtype() == DType::Bool);
  if (const std::optional<Size> known = known_size(flag)) return *known;
  return measure(flag, name, {{0, 1}, cat("the condition ", quote(name))});
}

}  // namespace detc
