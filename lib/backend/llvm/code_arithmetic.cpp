#include <llvm/IR/InlineAsm.h>

#include <cmath>
#include <numeric>

#include "backend/llvm/emission.h"
#include "support/error.h"

namespace detc {
namespace {

using Instruction = llvm::Instruction;
using Predicate = llvm::CmpInst::Predicate;
namespace Intrinsic = llvm::Intrinsic;

template <class T>
T by_kind(DType dtype, T for_float, T for_signed, T for_unsigned) {
  DETC_ASSERT(!is_half(dtype));
  return is_float(dtype) ? for_float : is_signed(dtype) ? for_signed : for_unsigned;
}

/// The operands' values at their common width.
std::vector<llvm::Value*> matched(std::initializer_list<Reg> operands) {
  int width = 1;
  for (Reg operand : operands) width = std::max(width, operand.width());
  std::vector<llvm::Value*> values;
  for (Reg operand : operands) {
    DETC_ASSERT(operand.dtype() == operands.begin()->dtype());
    values.push_back(splat(operand, width).value());
  }
  return values;
}

Reg binary(Reg a, Reg b, Instruction::BinaryOps for_float, Instruction::BinaryOps for_signed,
           Instruction::BinaryOps for_unsigned) {
  const auto values = matched({a, b});
  const auto opcode = by_kind(a.dtype(), for_float, for_signed, for_unsigned);
  return {ir().CreateBinOp(opcode, values[0], values[1]), a.dtype()};
}

Reg integer_binary(Reg a, Reg b, Instruction::BinaryOps for_signed,
                   Instruction::BinaryOps for_unsigned) {
  DETC_ASSERT(!is_float(a.dtype()));
  return binary(a, b, for_signed, for_signed, for_unsigned);
}

Reg compare(Reg a, Reg b, Predicate for_float, Predicate for_signed, Predicate for_unsigned) {
  const auto values = matched({a, b});
  const Predicate predicate = by_kind(a.dtype(), for_float, for_signed, for_unsigned);
  return {ir().CreateCmp(predicate, values[0], values[1]), DType::Bool};
}

Reg intrinsic(Intrinsic::ID id, std::initializer_list<Reg> operands) {
  const auto values = matched(operands);
  return {ir().CreateIntrinsic(id, {values[0]->getType()}, values), operands.begin()->dtype()};
}

llvm::Type* with_width(llvm::Type* scalar, int width) {
  return width == 1 ? scalar : llvm::FixedVectorType::get(scalar, width);
}

/// A float as an integer. LLVM's saturating conversion would take an x86 vector lane by lane.
Reg saturated_by_comparisons(Reg x, DType dtype) {
  const int bits = 8 * size_of(dtype) - (is_signed(dtype) ? 1 : 0);
  const double limit = std::ldexp(1, bits);
  const Reg low = constant(x.dtype(), is_signed(dtype) ? -limit : 0);
  if (is_signed(dtype)) x = select(x == x, x, constant(x.dtype(), 0));
  x = select(x > low, x, low);
  const auto truncated = [](Reg inside, DType to) {
    llvm::Type* type = register_type(to, inside.width());
    const auto opcode = is_signed(to) ? Instruction::FPToSI : Instruction::FPToUI;
    return Reg(ir().CreateCast(opcode, inside.value(), type), to);
  };
  if (size_of(dtype) >= size_of(DType::I32)) {
    return select(x < limit, truncated(x, dtype), constant(dtype, ~uint64_t{0} >> (64 - bits)));
  }
  const Reg high = constant(x.dtype(), limit - 1);
  return convert(truncated(select(x < high, x, high), DType::I32), dtype);
}

Reg widen_half(Reg x) {
  if (x.dtype() == DType::BF16) {
    return bitcast(convert(bitcast(x, DType::U16), DType::U32) << 16, DType::F32);
  }
  llvm::Value* half = ir().CreateBitCast(x.value(), with_width(ir().getHalfTy(), x.width()));
  return {ir().CreateFPExt(half, register_type(DType::F32, x.width())), DType::F32};
}

Reg narrow_to_half(Reg x, DType dtype) {
  // A GPU rounds two at once with one instruction. x86's own flushes subnormals.
  if (dtype == DType::BF16 && !current_target().is_gpu()) {
    const Reg bits = bitcast(x, DType::U32);
    const Reg rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    const Reg nan = constant_bits(DType::U32, canonical_nan(dtype));
    return bitcast(convert(select(x != x, nan, rounded), DType::U16), dtype);
  }
  // Without the fence LLVM merges this rounding with the one that made `x`.
  llvm::Value* fenced = ir().CreateArithmeticFence(x.value(), x.value()->getType());
  llvm::Type* type = dtype == DType::BF16 ? ir().getBFloatTy() : ir().getHalfTy();
  llvm::Value* half = ir().CreateFPTrunc(fenced, with_width(type, x.width()));
  return {ir().CreateBitCast(half, register_type(dtype, x.width())), dtype};
}

}  // namespace

llvm::Type* register_type(DType dtype, int width) {
  llvm::Type* scalar = dtype == DType::F32    ? ir().getFloatTy()
                       : dtype == DType::F64  ? ir().getDoubleTy()
                       : dtype == DType::Bool ? ir().getInt1Ty()
                                              : ir().getIntNTy(8 * size_of(dtype));
  return with_width(scalar, width);
}

int Reg::width() const {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value_->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

Reg constant_bits(DType dtype, uint64_t bits) {
  if (dtype == DType::Bool) return {ir().getInt1(bits != 0), dtype};
  llvm::Value* integer = ir().getInt(llvm::APInt(64, bits).trunc(8 * size_of(dtype)));
  return {ir().CreateBitCast(integer, register_type(dtype)), dtype};
}

// clang-format off
Reg operator+(Reg a, Reg b) { return binary(a, b, Instruction::FAdd, Instruction::Add, Instruction::Add); }
Reg operator-(Reg a, Reg b) { return binary(a, b, Instruction::FSub, Instruction::Sub, Instruction::Sub); }
Reg operator*(Reg a, Reg b) { return binary(a, b, Instruction::FMul, Instruction::Mul, Instruction::Mul); }
Reg operator/(Reg a, Reg b) { return binary(a, b, Instruction::FDiv, Instruction::SDiv, Instruction::UDiv); }
Reg operator%(Reg a, Reg b) { return integer_binary(a, b, Instruction::SRem, Instruction::URem); }
Reg operator&(Reg a, Reg b) { return integer_binary(a, b, Instruction::And, Instruction::And); }
Reg operator|(Reg a, Reg b) { return integer_binary(a, b, Instruction::Or, Instruction::Or); }
Reg operator^(Reg a, Reg b) { return integer_binary(a, b, Instruction::Xor, Instruction::Xor); }
Reg operator<<(Reg a, Reg b) { return integer_binary(a, b, Instruction::Shl, Instruction::Shl); }
Reg operator>>(Reg a, Reg b) { return integer_binary(a, b, Instruction::AShr, Instruction::LShr); }
Reg operator==(Reg a, Reg b) { return compare(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ); }
Reg operator!=(Reg a, Reg b) { return compare(a, b, Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE); }
Reg operator<(Reg a, Reg b) { return compare(a, b, Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT); }
Reg operator<=(Reg a, Reg b) { return compare(a, b, Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE); }
// clang-format on
Reg operator>(Reg a, Reg b) { return b < a; }
Reg operator>=(Reg a, Reg b) { return b <= a; }

Reg operator-(Reg x) {
  return {is_float(x.dtype()) ? ir().CreateFNeg(x.value()) : ir().CreateNeg(x.value()), x.dtype()};
}

Reg operator~(Reg x) { return {ir().CreateNot(x.value()), x.dtype()}; }

Reg select(Reg condition, Reg a, Reg b) {
  auto values = matched({splat(a, std::max(a.width(), condition.width())), b});
  // LLVM would make `x < 0 ? x : 0` a minimum, which only on x86 keeps each zero and NaN.
  if (values[0]->getType()->isFPOrFPVectorTy() &&
      current_target().architecture != Architecture::X86) {
    for (llvm::Value*& value : values) value = ir().CreateArithmeticFence(value, value->getType());
  }
  return {ir().CreateSelect(condition.value(), values[0], values[1]), a.dtype()};
}

Reg minimum(Reg a, Reg b) {
  if (a.dtype() == DType::Bool) return a & b;
  return intrinsic(by_kind(a.dtype(), Intrinsic::minimum, Intrinsic::smin, Intrinsic::umin),
                   {a, b});
}

Reg maximum(Reg a, Reg b) {
  if (a.dtype() == DType::Bool) return a | b;
  return intrinsic(by_kind(a.dtype(), Intrinsic::maximum, Intrinsic::smax, Intrinsic::umax),
                   {a, b});
}

Reg abs(Reg x) {
  if (is_float(x.dtype())) return intrinsic(Intrinsic::fabs, {x});
  return is_signed(x.dtype()) ? select(x < 0, -x, x) : x;
}

Reg fma(Reg a, Reg b, Reg c) {
  return is_float(a.dtype()) ? intrinsic(Intrinsic::fma, {a, b, c}) : a * b + c;
}

Reg sqrt(Reg x) { return intrinsic(Intrinsic::sqrt, {x}); }
Reg floor(Reg x) { return intrinsic(Intrinsic::floor, {x}); }
Reg ceil(Reg x) { return intrinsic(Intrinsic::ceil, {x}); }
Reg trunc(Reg x) { return intrinsic(Intrinsic::trunc, {x}); }
Reg round_even(Reg x) { return intrinsic(Intrinsic::roundeven, {x}); }
Reg copysign(Reg magnitude, Reg sign) { return intrinsic(Intrinsic::copysign, {magnitude, sign}); }
Reg count_ones(Reg x) { return intrinsic(Intrinsic::ctpop, {x}); }

Reg convert(Reg x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (is_half(from)) return convert(widen_half(x), dtype);
  if (is_half(dtype)) return narrow_to_half(convert(x, DType::F32), dtype);
  if (dtype == DType::Bool) return x != 0;

  llvm::Type* type = register_type(dtype, x.width());
  if (is_float(from) && !is_float(dtype)) {
    if (x.width() > 1 && current_target().architecture == Architecture::X86) {
      return saturated_by_comparisons(x, dtype);
    }
    const auto id = is_signed(dtype) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat;
    return {ir().CreateIntrinsic(id, {type, x.value()->getType()}, {x.value()}), dtype};
  }
  const auto opcode = llvm::CastInst::getCastOpcode(x.value(), is_signed(from), type, false);
  return {ir().CreateCast(opcode, x.value(), type), dtype};
}

Reg bitcast(Reg x, DType dtype) {
  DETC_ASSERT(size_of(x.dtype()) == size_of(dtype));
  if (x.dtype() == DType::Bool || dtype == DType::Bool) return convert(x, dtype);
  return {ir().CreateBitCast(x.value(), register_type(dtype, x.width())), dtype};
}

Reg relane(Reg x, DType dtype) {
  const int width = x.width() * size_of(x.dtype()) / size_of(dtype);
  return {ir().CreateBitCast(x.value(), register_type(dtype, width)), dtype};
}

Reg opaque(Reg x) {
  const int bytes = size_of(x.dtype());
  if (bytes < 4) return convert(opaque(convert(x, DType::U32)), x.dtype());
  llvm::Type* type = register_type(x.dtype());
  const bool gpu = current_target().is_gpu();
  auto* move = llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false),
                                    gpu ? cat("mov.b", 8 * bytes, " $0, $1;") : "",
                                    !gpu         ? "=r,0"
                                    : bytes == 4 ? "=r,r"
                                                 : "=l,l",
                                    /*hasSideEffects=*/false);
  std::vector<Reg> lanes;
  for (int i = 0; i < x.width(); ++i) {
    llvm::CallInst* call = ir().CreateCall(move, {lane(x, i).value()});
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    lanes.emplace_back(call, x.dtype());
  }
  return from_lanes(lanes);
}

Reg splat(Reg x, int width) {
  if (x.width() == width) return x;
  DETC_ASSERT(x.width() == 1);
  return {ir().CreateVectorSplat(width, x.value()), x.dtype()};
}

Reg lane_numbers(DType dtype, int width) {
  std::vector<Reg> numbers(width);
  for (int i = 0; i < width; ++i) numbers[i] = constant(dtype, i);
  return from_lanes(numbers);
}

Reg lane(Reg x, int index) {
  return x.width() == 1 ? x : Reg(ir().CreateExtractElement(x.value(), index), x.dtype());
}

Reg from_lanes(const std::vector<Reg>& scalars) {
  if (scalars.size() == 1) return scalars[0];
  const DType dtype = scalars[0].dtype();
  llvm::Value* vector = llvm::PoisonValue::get(register_type(dtype, int(scalars.size())));
  for (size_t i = 0; i < scalars.size(); ++i) {
    vector = ir().CreateInsertElement(vector, scalars[i].value(), i);
  }
  return {vector, dtype};
}

Reg pick_lanes(Reg a, Reg b, const std::vector<int>& lanes) {
  const int width = a.width();
  if (width > 1 && lanes.size() > 1) {
    return {ir().CreateShuffleVector(a.value(), b.value(), lanes), a.dtype()};
  }
  std::vector<Reg> picked;
  picked.reserve(lanes.size());
  for (int index : lanes) picked.push_back(lane(index < width ? a : b, index % width));
  return from_lanes(picked);
}

Reg sub_lanes(Reg x, int first, int count) {
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return pick_lanes(x, x, lanes);
}

Reg any(Reg condition) {
  if (condition.width() == 1) return condition;
  if (!current_target().is_gpu()) return {ir().CreateOrReduce(condition.value()), DType::Bool};
  Reg result = lane(condition, 0);
  for (int i = 1; i < condition.width(); ++i) result = result | lane(condition, i);
  return result;
}

}  // namespace detc
