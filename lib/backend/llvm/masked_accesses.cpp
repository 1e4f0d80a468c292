#include "backend/llvm/masked_accesses.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <utility>

namespace detc {
namespace {

constexpr unsigned kAvx2Bytes = 32;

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

/// Makes a plain store of one that writes one lane. With AVX-512, LLVM would do so after it has
/// merged a narrowing into the store, and would then write the wide element.
void unmask_single_store(llvm::IntrinsicInst& call) {
  const std::optional<unsigned> lane = only_lane(call.getArgOperand(call.arg_size() - 1));
  if (!lane) return;
  llvm::IRBuilder<> builder(&call);
  llvm::Value* element = builder.CreateExtractElement(call.getArgOperand(0), *lane);
  llvm::Value* address =
      builder.CreateConstGEP1_32(element->getType(), call.getArgOperand(1), *lane);
  builder.CreateAlignedStore(element, address, llvm::Align(1));
  call.eraseFromParent();
}

/// Hides the computed mask of a load that fills several AVX2 registers. If LLVM finds that one
/// register's lanes are all off only after it has split the load, it takes them for all on.
void hide_wide_mask(llvm::IntrinsicInst& call) {
  const unsigned place = call.arg_size() - 2, bits = call.getType()->getScalarSizeInBits();
  const unsigned width = llvm::cast<llvm::FixedVectorType>(call.getType())->getNumElements();
  const unsigned lanes = 8 * kAvx2Bytes / bits;
  llvm::Value* mask = call.getArgOperand(place);
  // Narrower elements are loaded one by one.
  if (bits < 32 || width <= lanes || llvm::isa<llvm::Constant>(mask)) return;
  llvm::IRBuilder<> builder(&call);
  auto* type = llvm::FixedVectorType::get(builder.getIntNTy(bits), lanes);
  auto* identity = llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", "=x,0",
                                        /*hasSideEffects=*/false);
  llvm::SmallVector<llvm::Value*> parts;
  for (unsigned first = 0; first < width; first += lanes) {
    llvm::Value* part =
        builder.CreateShuffleVector(mask, llvm::createSequentialMask(first, lanes, 0));
    llvm::CallInst* hidden = builder.CreateCall(identity, {builder.CreateSExt(part, type)});
    hidden->setDoesNotAccessMemory();
    parts.push_back(hidden);
  }
  llvm::Value* signs = builder.CreateIsNeg(llvm::concatenateVectors(builder, parts));
  call.setArgOperand(place,
                     builder.CreateShuffleVector(signs, llvm::createSequentialMask(0, width, 0)));
}

}  // namespace

void mend_masked_accesses(llvm::Module& module, const CpuMachine& machine) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&each);
      if (call == nullptr) continue;
      if (call->getIntrinsicID() == llvm::Intrinsic::masked_store) {
        unmask_single_store(*call);
      } else if (call->getIntrinsicID() == llvm::Intrinsic::masked_load &&
                 std::cmp_equal(machine.vector_bytes, kAvx2Bytes)) {
        hide_wide_mask(*call);
      }
    }
  }
}

}  // namespace detc
