#include "backend/cuda/bytes/byte_dot.h"

#include <algorithm>

namespace detc::cuda {

Schedule schedule_byte_dot(const Kernel& kernel, const GpuMachine& machine) {
  return schedule_thin_byte_dot(kernel, int(std::clamp<int64_t>(kernel.extents[kM].high(), 1, 4)),
                                machine);
}

}  // namespace detc::cuda
