#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/signature.h"

namespace detc {

uint64_t fnv1a_64(std::string_view text);

/// What `--random-inputs SEED` gives `input`. Goldens depend on every bit, so the mapping from
/// words to values is frozen: see docs/cli.md. Fails if the dtype has no value in the range.
Tensor random_input(const InputSpec& input, uint64_t seed);

}  // namespace detc
