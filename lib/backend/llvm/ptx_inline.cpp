#include "backend/llvm/ptx_inline.h"

#include <llvm/IR/InlineAsm.h>

#include "backend/llvm/emission.h"
#include "support/text.h"

namespace detc::cuda {
namespace {

const char* constraint(DType dtype) {
  return dtype == DType::F32 ? "f" : size_of(dtype) == 8 ? "l" : "r";
}

Reg address_as(Pointer pointer, DType dtype) {
  return {ir().CreatePtrToInt(pointer.value(), register_type(dtype)), dtype};
}

}  // namespace

Reg inline_ptx(const std::string& text, const std::vector<Reg>& operands, int width, DType result) {
  std::string constraints;
  for (int i = 0; i < width; ++i) constraints += cat("=", constraint(result), ",");
  std::vector<llvm::Value*> values;
  std::vector<llvm::Type*> types;
  for (const Reg& operand : operands) {
    for (int i = 0; i < operand.width(); ++i) {
      types.push_back(values.emplace_back(lane(operand, i).value())->getType());
      constraints += cat(constraint(operand.dtype()), ",");
    }
  }
  llvm::Type* returned = width == 0 ? ir().getVoidTy() : register_type(result);
  if (width > 1) returned = llvm::StructType::get(ir().getContext(), std::vector(width, returned));
  llvm::CallInst* call =
      ir().CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(returned, types, false), text,
                                           constraints + "~{memory}", /*hasSideEffects=*/true),
                      values);
  call->setConvergent();
  if (width <= 1) return width == 0 ? Reg() : Reg(call, result);
  std::vector<Reg> lanes(width);
  for (int i = 0; i < width; ++i) lanes[i] = {ir().CreateExtractValue(call, i), result};
  return from_lanes(lanes);
}

Reg shared_address(Pointer pointer) { return address_as(pointer, DType::U32); }
Reg global_address(Pointer pointer) { return address_as(pointer, DType::U64); }

}  // namespace detc::cuda
