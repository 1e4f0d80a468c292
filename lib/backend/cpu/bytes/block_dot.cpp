#include "backend/cpu/bytes/block_dot.h"

#include "support/error.h"

namespace detc::cpu {

Schedule schedule_block_dot(const Kernel& /*kernel*/, const CpuMachine& /*machine*/) {
  fail("a block dot has no kernel for this target");
}

}  // namespace detc::cpu
