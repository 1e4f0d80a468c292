#include "backend/llvm/ptx_atomics.h"

#include "backend/llvm/emission.h"
#include "support/error.h"

namespace detc::cuda {
namespace {

constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

llvm::SyncScope::ID device() { return ir().getContext().getOrInsertSyncScopeID("device"); }

/// The threads that can see `address`.
llvm::SyncScope::ID scope_of(Pointer address) {
  DETC_ASSERT(is_integer(address.dtype()) && size_of(address.dtype()) >= 4);
  const bool shared = address.value()->getType()->getPointerAddressSpace() == kSharedAddressSpace;
  return ir().getContext().getOrInsertSyncScopeID(shared ? "block" : "device");
}

llvm::Align alignment(Pointer address) {
  DETC_ASSERT(is_integer(address.dtype()) && size_of(address.dtype()) >= 4);
  return llvm::Align(size_of(address.dtype()));
}

llvm::AtomicRMWInst::BinOp operation(Op op, DType dtype) {
  using Atomic = llvm::AtomicRMWInst;
  if (op == Op::Add) return Atomic::Add;
  if (op == Op::Minimum) return is_signed(dtype) ? Atomic::Min : Atomic::UMin;
  DETC_ASSERT(op == Op::Maximum);
  return is_signed(dtype) ? Atomic::Max : Atomic::UMax;
}

}  // namespace

Reg atomic_update(Op op, Pointer address, Reg value) {
  DETC_ASSERT(value.dtype() == address.dtype());
  return {ir().CreateAtomicRMW(operation(op, value.dtype()), address.value(), value.value(),
                               alignment(address), kRelaxed, device()),
          value.dtype()};
}

void atomic_add(Pointer address, Reg value) {
  DETC_ASSERT(value.dtype() == address.dtype());
  ir().CreateAtomicRMW(llvm::AtomicRMWInst::Add, address.value(), value.value(), {}, kRelaxed,
                       scope_of(address));
}

Reg atomic_claim(Pointer address, Reg value) {
  llvm::Value* outcome =
      ir().CreateAtomicCmpXchg(address.value(), constant(value.dtype(), 0).value(), value.value(),
                               alignment(address), kRelaxed, kRelaxed, device());
  return {ir().CreateExtractValue(outcome, 0), value.dtype()};
}

Reg atomic_load(Pointer address) {
  llvm::LoadInst* load =
      ir().CreateAlignedLoad(register_type(address.dtype()), address.value(), alignment(address));
  load->setAtomic(kRelaxed, device());
  return {load, address.dtype()};
}

void atomic_store(Pointer address, Reg value) {
  ir().CreateAlignedStore(value.value(), address.value(), alignment(address))
      ->setAtomic(kRelaxed, device());
}

}  // namespace detc::cuda
