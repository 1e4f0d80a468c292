#include "frontend/onnx/ops/transformers/inputs.h"

#include "frontend/onnx/ops/table.h"

namespace detc::onnx {

void refuse_input(const Site& site, size_t input, std::string_view name) {
  if (site.has_input(input)) fail("unsupported input ", quote(name));
}

Term with_row_bias(Term x, std::optional<Term> bias) {
  if (!bias) return wide(x);
  expect_shape(*bias, {x.size(-1)}, "the bias");
  const Term sum = wide(x);
  return sum + wide(*bias);
}

std::vector<Term> lower_as(std::string_view op, const Site& site) {
  const OnnxOp* found = find_onnx_op("", op);
  DETC_ASSERT(found != nullptr);
  const Outputs outputs = found->lower(site);
  std::vector<Term> terms;
  terms.reserve(outputs.data.size());
  for (const Datum& output : outputs.data) terms.push_back(std::get<Term>(output));
  return terms;
}

std::vector<Term> lower_as(std::string_view op, const Site& site, std::vector<Datum> inputs,
                           const std::map<std::string_view, AttributeContent>& attributes) {
  BoundAttributes bound;
  for (const auto& [name, content] : attributes) bound.emplace(name, &content);
  return lower_as(op, Site(site.surroundings(), site.operation(), kNewestOpset, std::move(inputs),
                           std::move(bound)));
}

}  // namespace detc::onnx
