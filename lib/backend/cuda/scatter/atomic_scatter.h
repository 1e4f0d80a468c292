#pragma once

#include "backend/emit/frame.h"

namespace detc::cuda {

/// For a RowScatter whose method is `ScatterMethod::Atomics`.
Schedule schedule_atomic_scatter(const Kernel& kernel);

}  // namespace detc::cuda
