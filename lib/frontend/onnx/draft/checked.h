#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// Returns `integers`, and makes it an error for one to lie outside [low, high): while importing if
/// they are known, before a run if they follow from its sizes, and otherwise in a run that takes
/// the current branch.
Term checked(Term integers, const Size& low, const Size& high);

}  // namespace detc::onnx
