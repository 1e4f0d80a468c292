#include "backend/cuda/bytes/byte_dot.h"

namespace detc::cuda {

Schedule schedule_byte_dot(const Kernel& kernel, const GpuMachine& machine) {
  return by_size(
      kernel.extents[kM] <= kThinByteRows, [&] { return schedule_thin_byte_dot(kernel, machine); },
      [&] { return schedule_tensor_byte_dot(kernel, machine); });
}

}  // namespace detc::cuda
