#pragma once

#include "backend/emit/primitives.h"

namespace detc::cuda {

/// A task is one block of threads.
const Primitives& primitives();

}  // namespace detc::cuda
