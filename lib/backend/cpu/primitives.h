#pragma once

#include "backend/emit/primitives.h"

namespace detc::cpu {

/// A task is one thread.
const Primitives& primitives();

}  // namespace detc::cpu
