#include "backend/cuda/bytes/byte_dot.h"

#include "support/error.h"

namespace detc::cuda {

Schedule schedule_byte_dot(const Kernel& /*kernel*/, const GpuMachine& /*machine*/) {
  fail("a byte dot has no kernel for this target");
}

}  // namespace detc::cuda
