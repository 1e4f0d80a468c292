#include "frontend/ops/form.h"

#include <algorithm>

#include "support/error.h"

namespace detc {

void check_operand_count(const OpSpec& spec, size_t count) {
  const bool repeats = !spec.operands.empty() && spec.operands.back().repeats;
  const size_t optional = std::ranges::count(spec.operands, true, &OperandSpec::optional);
  const size_t least = spec.operands.size() - (repeats ? 1 : optional);
  if (count >= least && (repeats || count <= spec.operands.size())) return;
  if (spec.operands.empty()) fail(spec.name, " takes no inputs, and has ", count);
  std::vector<std::string_view> names;
  names.reserve(spec.operands.size());
  for (const OperandSpec& operand : spec.operands) names.push_back(operand.name);
  fail(spec.name, " takes ", repeats ? "at least " : "", least,
       optional > 0 ? cat(optional == 1 ? " or " : " to ", least + optional) : "",
       least == 1 && optional == 0 ? " input" : " inputs", " (", join(names), repeats ? "..." : "",
       "), and has ", count);
}

void fill_defaults(const OpSpec& spec, AttributeValues& attributes) {
  for (const AttributeSpec& attribute : spec.attributes) {
    if (attributes.contains(attribute.name)) continue;
    if (attribute.required) fail(spec.name, " needs the attribute ", quote(attribute.name));
    if (attribute.fallback) attributes.emplace(attribute.name, *attribute.fallback);
  }
}

}  // namespace detc
