#pragma once

#include <span>
#include <vector>

#include "frontend/ir/attributes.h"

// The two orders of addition of docs/numerics.md. Terms and results are bits, and a NaN result is
// canonical.
namespace detc::interpreter {

using Terms = std::span<const uint64_t>;

/// Of no terms, each gives the identity.
uint64_t chain(Terms terms, Combine combine, DType dtype);
uint64_t lanes(Terms terms, Combine combine, DType dtype);

/// Element i is the chain of terms 0 to i.
std::vector<uint64_t> chain_prefixes(Terms terms, Combine combine, DType dtype);

}  // namespace detc::interpreter
