#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// Returns `integers`, and makes it an error for one to lie outside [low, high): while importing if
/// they are known, and otherwise in a run that takes the current branch.
Term checked(Term integers, int64_t low, int64_t high);

}  // namespace detc::onnx
