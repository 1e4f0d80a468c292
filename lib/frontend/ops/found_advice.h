#pragma once

#include <string>

#include "tensor/signature.h"

namespace detc {

/// A refusal's message, with advice that suits the found dimensions in it. Their sizes cannot be
/// listed as those of a range can, and `--bound` makes them smaller.
std::string with_found_advice(std::string message, const FoundDims& found);

}  // namespace detc
