#pragma once

#include "target/target.h"

namespace llvm {
class Module;
}

namespace detc {

/// Rewrites the masked loads and stores of optimised code that LLVM's x86 back end gets wrong.
void mend_masked_accesses(llvm::Module& module, const CpuMachine& machine);

}  // namespace detc
