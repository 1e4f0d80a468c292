#pragma once

#include "frontend/onnx/translation.h"

namespace detc::onnx {

/// A translation that keeps the names of the dimensions, and so serves all sizes that the model
/// does. A size in `given` becomes a default, and a range the limits of its dimension. A dimension
/// that cannot stay open is fixed at its given size, with a warning.
Translation translate_open(const AdaptedModel& adapted, const InterfaceEdits& edits,
                           const DimChoices& given, const std::string& weights_file);

}  // namespace detc::onnx
