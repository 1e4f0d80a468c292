#pragma once

#include "frontend/interface/sizes.h"
#include "frontend/onnx/model/model.h"

namespace detc::onnx {

/// Fails on a size beyond the limits, and on a name that is not one of `known` or in a formula
/// among them.
void check_dims(const DimChoices& given, const std::set<std::string>& known);

/// Fails unless every size of the inputs has a value, and lists all that have none. A text that is
/// not a dimension's name may be a formula over others, such as "past + seq".
void check_resolved(const std::vector<Port>& inputs, const SettledDims& dims);

}  // namespace detc::onnx
