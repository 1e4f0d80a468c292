#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

Outputs lower_slice(const Site& site);

}  // namespace detc::onnx
