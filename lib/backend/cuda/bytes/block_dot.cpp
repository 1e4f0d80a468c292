#include "backend/cuda/bytes/block_dot.h"

#include "support/error.h"

namespace detc::cuda {

Schedule schedule_block_dot(const Kernel& /*kernel*/, const GpuMachine& /*machine*/) {
  fail("a block dot has no kernel for this target");
}

}  // namespace detc::cuda
