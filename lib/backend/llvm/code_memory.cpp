#include "backend/llvm/emission.h"
#include "support/error.h"

namespace detc {
namespace {

DType stored_dtype(DType dtype) { return dtype == DType::Bool ? DType::U8 : dtype; }

llvm::Type* stored_type(Pointer address, int width) {
  return register_type(stored_dtype(address.dtype()), width);
}

Reg from_memory(llvm::Value* value, Pointer address) {
  return convert(Reg(value, stored_dtype(address.dtype())), address.dtype());
}

llvm::Value* to_memory(Reg value, Pointer address) {
  DETC_ASSERT(value.dtype() == address.dtype());
  return convert(value, stored_dtype(value.dtype())).value();
}

llvm::Align alignment(Pointer address, int width = 1) {
  const int bytes = size_of(address.dtype());
  return llvm::Align(current_target().is_gpu() ? std::min(cuda::kAccessBytes, bytes * width)
                                               : bytes);
}

/// Whether a masked access is a branch for each lane, so that it pays to ask first if all are on.
bool is_masked_by_branches(Pointer address, Reg mask) {
  constexpr int kWithNarrowMasks = 64;
  return size_of(address.dtype()) < 4 && current_target().cpu().vector_bytes < kWithNarrowMasks &&
         !llvm::isa<llvm::Constant>(mask.value());
}

}  // namespace

Pointer Pointer::operator+(Reg offset) const {
  if (is_unsigned(offset.dtype())) offset = convert(offset, DType::I64);  // LLVM's are signed.
  return {ir().CreateGEP(stored_type(*this, 1), value_, offset.value()), dtype_};
}

Pointer Pointer::operator+(int64_t offset) const {
  return offset == 0 ? *this : *this + constant(DType::I64, offset);
}

Pointer select(Reg condition, Pointer a, Pointer b) {
  return {ir().CreateSelect(condition.value(), a.value(), b.value()), a.dtype()};
}

Reg load(Pointer address, int width) {
  llvm::Type* type = stored_type(address, width);
  return from_memory(ir().CreateAlignedLoad(type, address.value(), alignment(address, width)),
                     address);
}

void store(Pointer address, Reg value) {
  ir().CreateAlignedStore(to_memory(value, address), address.value(),
                          alignment(address, value.width()));
}

Reg load_masked(Pointer address, Reg mask) {
  llvm::Type* type = stored_type(address, mask.width());
  const auto masked = [&] {
    return from_memory(ir().CreateMaskedLoad(type, address.value(), alignment(address),
                                             mask.value(), llvm::Constant::getNullValue(type)),
                       address);
  };
  if (!is_masked_by_branches(address, mask)) return masked();
  const Variable value(splat(constant_bits(address.dtype(), 0), mask.width()));
  if_then(
      any(~mask), [&] { value.set(masked()); }, [&] { value.set(load(address, mask.width())); });
  return value.get();
}

void store_masked(Pointer address, Reg value, Reg mask) {
  if (mask.width() == 1) mask = splat(mask, value.width());
  value = splat(value, mask.width());
  const auto masked = [&] {
    ir().CreateMaskedStore(to_memory(value, address), address.value(), alignment(address),
                           mask.value());
  };
  if (!is_masked_by_branches(address, mask)) return masked();
  if_then(any(~mask), masked, [&] { store(address, value); });
}

Reg gather(Pointer base, Reg offsets, Reg mask) {
  if (mask.defined()) offsets = select(mask, offsets, constant(offsets.dtype(), 0));
  // Single loads are the only way on most targets, and no slower than a gather on many x86 cores.
  std::vector<Reg> elements(offsets.width());
  for (int i = 0; i < offsets.width(); ++i) elements[i] = load(base + lane(offsets, i));
  return from_lanes(elements);
}

void scatter(Pointer base, Reg offsets, Reg value, Reg mask) {
  for (int i = 0; i < offsets.width(); ++i) {
    const auto store_lane = [&] { store(base + lane(offsets, i), lane(value, i)); };
    mask.defined() ? if_then(lane(mask, i), store_lane) : store_lane();
  }
}

Pointer table(const std::string& name, DType dtype, const std::vector<uint64_t>& bits) {
  llvm::Module& module = current_emission->module;
  if (llvm::GlobalVariable* existing = module.getNamedGlobal(name)) return {existing, dtype};
  std::vector<llvm::Constant*> elements;
  elements.reserve(bits.size());
  for (uint64_t element : bits) {
    elements.push_back(
        llvm::cast<llvm::Constant>(constant_bits(stored_dtype(dtype), element).value()));
  }
  auto* type = llvm::ArrayType::get(register_type(stored_dtype(dtype)), bits.size());
  return {new llvm::GlobalVariable(module, type, /*isConstant=*/true,
                                   llvm::GlobalValue::InternalLinkage,
                                   llvm::ConstantArray::get(type, elements), name, nullptr,
                                   llvm::GlobalValue::NotThreadLocal,
                                   current_target().is_gpu() ? kGlobalAddressSpace : 0),
          dtype};
}

void prefetch(Pointer first, int64_t count, int cache_level) {
  const int64_t line = current_target().cpu().cache_line_bytes / size_of(first.dtype());
  for (int64_t at = 0; at < count; at += line) {
    llvm::Value* address = (first + at).value();
    // For reading, as data. LLVM's locality 3 is the first level.
    ir().CreateIntrinsic(
        llvm::Intrinsic::prefetch, {address->getType()},
        {address, ir().getInt32(0), ir().getInt32(4 - cache_level), ir().getInt32(1)});
  }
}

}  // namespace detc
