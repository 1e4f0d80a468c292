#include "frontend/ir/checks.h"

#include "frontend/ops/call.h"

namespace detc {
namespace {

Results lower_check_range(const Call& call) {
  const Value x = call[0];
  std::vector<Value> operands{x};
  if (call.operands().size() > 1) operands.push_back(broadcast_to(call[1], x.shape()));
  if (x.type().elements() == 0) return x;

  const int64_t low = call.get<int64_t>("low");
  const int64_t high = call.get<int64_t>("high");
  const ValueRange range{static_cast<long double>(low), static_cast<long double>(high)};
  const ValueRange all = range_of(x.dtype());
  if (low >= high || range.high <= all.low || range.low >= all.high) {
    fail("the range [", low, ", ", high, ") holds no ", x.dtype());
  }
  const std::vector<std::string>& names = call.builder().names();
  const std::string label = call.has("label") ? call.get<std::string>("label")
                            : names.empty()   ? ""
                                              : names[0];
  const std::optional<CheckSpec> check =
      make_check(cat("the node ", quote(label)), x.dtype(), range);
  return check ? call.builder().add(Op::Check, x.type(), operands, *check) : x;
}

}  // namespace

std::vector<OpSpec> check_ops() {
  using enum AttributeKind;
  return {{"check_range",
           Domain::Integers,
           {{"x"}, {.name = "where", .role = Role::Condition, .optional = true}},
           {{"low", Size}, {"high", Size}, defaulted("label", Text)},
           lower_check_range}};
}

}  // namespace detc
