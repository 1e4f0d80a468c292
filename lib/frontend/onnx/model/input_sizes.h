#pragma once

#include "frontend/onnx/model/model.h"

namespace detc::onnx {

/// Fails on a size beyond the limits, and on a name that is not one of `known` or in a formula
/// among them.
void check_dims(const DimValues& given, const std::set<std::string>& known);

/// The value of every dimension that the inputs name. One that `given` lacks and that is a formula
/// over others, such as "past + seq", is computed. A failure lists all that are missing.
DimValues resolve_dims(const std::vector<Port>& inputs, const DimValues& given);

/// The shape of a port that has one.
Dims shape_of(const Port& port, const DimValues& dims);

}  // namespace detc::onnx
