#include "frontend/ir/checks.h"

#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

Results lower_check_range(const Call& call) {
  const Value x = call[0];
  std::vector<Value> operands{x};
  if (call.operands().size() > 1) operands.push_back(broadcast_to(call[1], x.shape()));
  const Size low = call.size("low"), high = call.size("high");
  const auto [lowest, highest] = sizes_held_by(x.dtype());
  const Size first = max(low, lowest), end = min(high, highest + 1);
  call.require(has_elements(x.shape()) <= max(end - first, 0), "the range [", low, ", ", high,
               ") holds no ", x.dtype());
  if (is_empty(x.shape()) || !maybe(first < end)) return x;

  const std::vector<std::string>& names = call.builder().names();
  const std::string label = call.has("label") ? call.get<std::string>("label")
                            : names.empty()   ? ""
                                              : names[0];
  const std::optional<CheckSpec> check =
      make_check(cat("the node ", quote(label)), x.dtype(), first, end);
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
