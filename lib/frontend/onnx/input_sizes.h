#pragma once

#include "frontend/onnx/model.h"

namespace detc::onnx {

/// The value of every dimension that the inputs name. One that `given` lacks and that is a formula
/// over others, such as "past + seq", is computed. Fails on a given name that the inputs do not
/// use, and lists all that are missing.
DimValues resolve_dims(const std::vector<Port>& inputs, const DimValues& given);

/// The shape of a port that has one.
Dims shape_of(const Port& port, const DimValues& dims);

}  // namespace detc::onnx
