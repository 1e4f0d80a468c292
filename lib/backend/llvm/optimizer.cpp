#include "backend/llvm/optimizer.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/Module.h>

#include "support/error.h"

namespace detc {

void run_llvm_passes(llvm::Module& module, llvm::TargetMachine& machine) {
  constexpr const char* kPipeline =
      "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
      "loop-mssa(licm),early-cse,adce),globaldce";
  // The C interface, since PassBuilder.h alone takes longer to compile than the other LLVM files.
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), kPipeline,
                                     reinterpret_cast<LLVMTargetMachineRef>(&machine), options);
  LLVMDisposePassBuilderOptions(options);
  DETC_ASSERT(error == nullptr);
}

}  // namespace detc
