#include "tensor/checks.h"

#include "support/printable.h"
#include "support/text.h"
#include "tensor/element.h"

namespace detc {
namespace {

uint64_t wrapped(long double whole) {
  return whole < 0 ? static_cast<uint64_t>(static_cast<int64_t>(whole))
                   : static_cast<uint64_t>(whole);
}

}  // namespace

uint64_t CheckSpec::distance_of(long double value) const { return wrapped(value) - wrapped(low); }

std::optional<std::string> check_failure(const CheckSpec& check, uint64_t distance) {
  if (check.formulas) {
    if (distance == 0) return std::nullopt;
    const uint64_t bits = distance ^ uint64_t{1} << 63;
    return cat(check.subject, " got the value ",
               is_signed(check.dtype) ? cat(static_cast<int64_t>(bits)) : cat(bits),
               ", which is outside its range [", check.formulas->low, ", ", check.formulas->high,
               ')');
  }
  if (distance <= check.distance_of(check.high - 1)) return std::nullopt;
  const uint64_t bits = wrapped(check.low) + distance;
  return cat(check.subject, " got the value ",
             is_signed(check.dtype) ? cat(static_cast<int64_t>(bits)) : cat(bits),
             ", which is outside its range [", number_text(check.low), ", ",
             number_text(check.high), ')');
}

std::string requirement_failure(const Requirement& requirement, const DimValues& sizes) {
  std::vector<std::string> named;
  for (const std::string& name : requirement.holds.names()) {
    named.push_back(cat(name, '=', sizes.at(name)));
  }
  return cat(requirement.node.empty() ? "the graph" : cat("node ", quote(requirement.node)),
             " needs ", requirement.holds, ", which does not hold", named.empty() ? "" : " at ",
             join(named), requirement.reason.empty() ? "" : ": ", requirement.reason);
}

std::string size_failure(const FoundDim& dim, int64_t size) {
  if (size < dim.range.low)
    return cat(dim.subject, " is ", size, ", and must be at least ", dim.range.low);
  std::string problem =
      cat(dim.subject, " is ", size, ", which passes its bound of ", dim.range.high);
  if (dim.bound.empty()) return problem;
  return cat(problem, "\n  hint: raise it with --bound ", shell_quote(cat(dim.bound, '=', size)));
}

std::string turns_failure(const std::string& node, int64_t limit) {
  return cat("the loop ", quote(node), " has not ended after ", limit,
             limit == 1 ? " turn" : " turns",
             "\n  hint: --max-turns, or the context's max_turns, sets that limit");
}

}  // namespace detc
