#include "backend/cpu/bytes/byte_dot.h"

#include "backend/cpu/bytes/word_products.h"
#include "backend/cpu/dot/dot.h"
#include "backend/emit/analysis.h"
#include "backend/llvm/byte_products.h"
#include "frontend/ir/products.h"

namespace detc::cpu {
namespace {

/// A block's rows and a tile's columns of this depth leave room in the second-level cache.
constexpr int64_t kLongestRun = 384;

/// For a row's word, and for the products on their way to the sums.
int spare_registers(const CpuMachine& machine) {
  if (multiplies_words(machine)) return 1;
  return machine.byte_products == ByteProducts::Pairs ? 3 : 11;
}

DotSteps::Add adding_words(ByteBounds most) {
  return [=](Reg a, Reg b, Reg sums) { return settled(add_word_products(sums, {a}, {b}, most)); };
}

/// Moves `a` by 128 to the other sign, and takes that many times the sums of `b` out again.
void shift_sign(DotSteps& steps, bool a_is_signed, ExprId b_sums) {
  constexpr uint32_t kSignBits = 0x80808080;
  steps.change_a = [](Reg words) { return words ^ kSignBits; };
  steps.result = [=](Elements& at, Reg sums) {
    return sums + at[b_sums] * (a_is_signed ? -128 : 128);
  };
}

/// `pmaddubsw` adds two products in 16 bits, and saturates. It cannot if the two bytes of either
/// operand add up to little enough, as they mostly do in a real model. Other tiles are multiplied
/// in 16 bits, which takes four instructions for three.
void guard_against_saturation(DotSteps& steps, int most) {
  constexpr int kMostPairOfB = INT16_MAX / UINT8_MAX;
  const auto ones = [](Reg like) { return splat(constant(DType::U32, 0x01010101), like.width()); };
  steps.longest_run /= 2;
  steps.add = adding_words({UINT8_MAX, kMostPairOfB / 2});
  steps.fallback = {.a = {.measure = [=](Reg a) { return byte_pair_products(a, ones(a)); },
                          .limit = INT16_MAX / most,
                          .halves = [](Reg a) { return widened_words(a, /*is_signed=*/false); }},
                    // Products of opposite signs cannot saturate.
                    .b = {.measure = [=](Reg b) { return abs(byte_pair_products(ones(b), b)); },
                          .limit = kMostPairOfB,
                          .halves = [](Reg b) { return widened_words(b, /*is_signed=*/true); }},
                    .add_halves = [](Reg a, Reg b, Reg sums) {
                      return settled(add_widened_products(sums, a, b));
                    }};
}

DotSteps byte_steps(const Kernel& kernel, const CpuMachine& machine) {
  const bool takes_unsigned = takes_unsigned_x(machine);
  const ByteBounds most{takes_unsigned ? UINT8_MAX : -INT8_MIN, kernel.bytes.most};
  DotSteps steps{.elements = kWordBytes,
                 .longest_run = kLongestRun,
                 .spare_registers = spare_registers(machine),
                 .unroll = multiplies_words(machine) ? 2 : 1,
                 .add = adding_words(most)};
  if (machine.byte_products == ByteProducts::Pairs && most.words_in_halves() == 0) {
    guard_against_saturation(steps, most.y);
  }
  const std::vector<ExprId>& operands = kernel[product_of(kernel)].operands;
  const bool a_is_signed = is_signed(kernel[operands[byte_dot_operand::kA]].dtype);
  if (a_is_signed == takes_unsigned) {
    shift_sign(steps, a_is_signed, operands[byte_dot_operand::kBSums]);
  }
  return steps;
}

}  // namespace

Schedule schedule_byte_dot(const Kernel& kernel, const CpuMachine& machine) {
  return schedule_dot(kernel, machine, byte_steps(kernel, machine));
}

}  // namespace detc::cpu
