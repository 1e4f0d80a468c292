#include "backend/cpu/bytes/byte_dot.h"

#include "backend/cpu/bytes/word_products.h"
#include "backend/cpu/dot/dot.h"
#include "backend/emit/analysis.h"
#include "frontend/ir/products.h"

namespace detc::cpu {
namespace {

/// A block's rows and a tile's columns of this depth leave room in the second-level cache.
constexpr int64_t kLongestRun = 384;

DotSteps::Form widening(bool is_signed) {
  return [=](Reg words) {
    const auto [even, odd] = widened_words(words, is_signed);
    return std::vector{even, odd};
  };
}

/// For x86 without VNNI, where `pmaddubsw` could saturate: the bytes are multiplied in 16 bits.
DotSteps widened_steps(bool a_is_signed) {
  return {.elements = kWordBytes,
          .parts = 2,
          .longest_run = kLongestRun / 2,
          .spare_registers = 2,
          .left = widening(a_is_signed),
          .right = widening(/*is_signed=*/true),
          .add = [](Reg a, Reg b, Reg sums) { return add_widened_products(sums, a, b); }};
}

/// Moves `a` by 128 to the other sign, and takes that many times the sums of `b` out again.
void shift_sign(DotSteps& steps, bool a_is_signed, ExprId b_sums) {
  constexpr uint32_t kSignBits = 0x80808080;
  steps.left = [](Reg words) { return std::vector{words ^ kSignBits}; };
  steps.result = [=](Elements& at, Reg sums) {
    return sums + at[b_sums] * (a_is_signed ? -128 : 128);
  };
}

DotSteps byte_steps(const Kernel& kernel, const CpuMachine& machine) {
  const std::vector<ExprId>& operands = kernel[product_of(kernel)].operands;
  const bool a_is_signed = is_signed(kernel[operands[byte_dot_operand::kA]].dtype);
  const bool takes_unsigned = takes_unsigned_x(machine);
  const ByteBounds most{takes_unsigned ? UINT8_MAX : -INT8_MIN, kernel.bytes.most};
  if (machine.byte_products == ByteProducts::Pairs && most.words_in_halves() == 0) {
    return widened_steps(a_is_signed);
  }
  DotSteps steps{
      .elements = kWordBytes,
      .longest_run = kLongestRun,
      .spare_registers = multiplies_words(machine) ? 1
                         : takes_unsigned          ? 3
                                                   : 6,
      .add = [=](Reg a, Reg b, Reg sums) { return add_word_products(sums, {a}, {b}, most); }};
  if (a_is_signed == takes_unsigned) {
    shift_sign(steps, a_is_signed, operands[byte_dot_operand::kBSums]);
  }
  return steps;
}

}  // namespace

Schedule schedule_byte_dot(const Kernel& kernel, const CpuMachine& machine) {
  Schedule schedule = schedule_dot(kernel, machine, byte_steps(kernel, machine));
  schedule.name = "byte_dot";
  return schedule;
}

}  // namespace detc::cpu
