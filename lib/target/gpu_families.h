#pragma once

#include <span>
#include <string>

#include "target/profile.h"

// Which GPUs add as which profile. A capability is 89 for compute capability 8.9.
namespace detc {

/// The capabilities whose tensor cores were measured to add as the profile does, in ascending
/// order. None for Portable, which any GPU runs.
std::span<const int> capabilities_of(Profile profile);

/// For messages: "sm_80 and sm_89 GPUs (A100, Ada)". Not for Portable.
std::string gpus_of(Profile profile);

/// The profile whose family a GPU is of, or Portable if it is of none.
Profile profile_of_gpu(int capability);

}  // namespace detc
