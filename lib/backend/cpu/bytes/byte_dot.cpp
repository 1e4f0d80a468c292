#include "backend/cpu/bytes/byte_dot.h"

#include "support/error.h"

namespace detc::cpu {

Schedule schedule_byte_dot(const Kernel& /*kernel*/, const CpuMachine& /*machine*/) {
  fail("a byte dot has no kernel for this target");
}

}  // namespace detc::cpu
