#pragma once

#include "frontend/onnx/control/turns.h"

namespace detc::onnx {

/// The results of an If: those of one branch if its condition is known, and else those of an `if`.
Data lower_choice(const Site& site);

}  // namespace detc::onnx
