#pragma once

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace detc {

/// Cleans up scheduled code. Vectorising and unrolling are left to the schedules.
void run_llvm_passes(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace detc
