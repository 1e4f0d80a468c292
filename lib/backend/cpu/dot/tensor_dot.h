#pragma once

#include "backend/emit/frame.h"

namespace detc::cpu {

/// For a Dot whose profile is not Portable.
Schedule schedule_tensor_dot(const Kernel& kernel, const Target& target);

}  // namespace detc::cpu
