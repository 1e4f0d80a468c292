#pragma once

#include "frontend/onnx/draft/site.h"

// Reading the nodes of ONNX Runtime's fused ops, and lowering their parts as ONNX's own ops.
namespace detc::onnx {

/// Fails, and names it, if the node has this input.
void refuse_input(const Site& site, size_t input, std::string_view name);
/// x + bias, in the dtype of arithmetic. The bias, if there is one, is a vector for x's last axis.
Term with_row_bias(Term x, std::optional<Term> bias);

/// The outputs of ONNX's own op for the node, with any attributes that it does not know ignored.
std::vector<Term> lower_as(std::string_view op, const Site& site);
/// The same for other inputs and attributes. The outputs that are wanted are still the node's.
std::vector<Term> lower_as(std::string_view op, const Site& site, std::vector<Datum> inputs,
                           const std::map<std::string_view, AttributeContent>& attributes = {});

}  // namespace detc::onnx
