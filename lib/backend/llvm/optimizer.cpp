#include "backend/llvm/optimizer.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <optional>

#include "support/error.h"

namespace detc {
namespace {

/// The lane, if the mask is a constant that has only one on.
std::optional<unsigned> only_lane(const llvm::Value* mask) {
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (known == nullptr) return std::nullopt;
  const unsigned width = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  std::optional<unsigned> found;
  for (unsigned lane = 0; lane < width; ++lane) {
    const llvm::Constant* bit = known->getAggregateElement(lane);
    if (bit == nullptr || !bit->isOneValue()) continue;
    if (found) return std::nullopt;
    found = lane;
  }
  return found;
}

/// Makes plain stores of the masked ones that write one lane. With AVX-512, LLVM would do so after
/// it has merged a narrowing into the store, and would then write the wide element.
void unmask_single_stores(llvm::Function& function) {
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&each);
    if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    const std::optional<unsigned> lane = only_lane(call->getArgOperand(call->arg_size() - 1));
    if (!lane) continue;
    llvm::IRBuilder<> builder(call);
    llvm::Value* element = builder.CreateExtractElement(call->getArgOperand(0), *lane);
    llvm::Value* address =
        builder.CreateConstGEP1_32(element->getType(), call->getArgOperand(1), *lane);
    builder.CreateAlignedStore(element, address, llvm::Align(1));
    call->eraseFromParent();
  }
}

}  // namespace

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
  for (llvm::Function& function : module) unmask_single_stores(function);
}

}  // namespace detc
