#include "instructions/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cudasim {
namespace {

struct Format {
  explicit Format(Type type)
      : fraction(type.bits == 64             ? 52
                 : type.bits == 32           ? 23
                 : type.kind == Type::BFloat ? 7
                                             : 10),
        sign(uint64_t{1} << (type.bits - 1)),
        infinity((sign - 1) >> fraction << fraction),
        lowest_exponent(1 - static_cast<int>(infinity >> (fraction + 1)) - fraction) {}

  int fraction;
  uint64_t sign, infinity;
  int lowest_exponent;  ///< Of the smallest subnormal.
};

uint64_t flushed(uint64_t bits, const Format& format) {
  return (bits & format.infinity) == 0 ? bits & format.sign : bits;
}

}  // namespace

double unpack_float(uint64_t bits, Type type, bool flush) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  const Format format(type);
  if (flush) bits = flushed(bits, format);
  auto word = static_cast<uint32_t>(bits);
  if (type.bits == 32) return std::bit_cast<float>(word);
  if (type.kind == Type::BFloat) return std::bit_cast<float>(word << 16);
  // An f16 in an f32's fields is too small by the difference of their biases.
  const bool finite = (word & 0x7C00) != 0x7C00;
  word = (word & 0x8000) << 16 | (word & 0x7FFF) << 13 | (finite ? 0 : 0x7F800000);
  return std::bit_cast<float>(word) * 0x1p112;
}

uint64_t pack_float(bool negative, uint64_t magnitude, int exponent, Type type, Rounding rounding) {
  const Format format(type);
  const uint64_t sign = negative ? format.sign : 0;
  if (magnitude == 0) return sign;
  const bool away = rounding == (negative ? Rounding::Down : Rounding::Up);
  const int top = exponent + 63 - std::countl_zero(magnitude);
  const int unit = std::max(top - format.fraction, format.lowest_exponent);
  // The magnitude in units of the last place, with 64 bits after the point.
  const int shift = 64 + exponent - unit;
  const __uint128_t scaled = shift < 0 ? 1 : __uint128_t{magnitude} << shift;
  auto kept = static_cast<uint64_t>(scaled >> 64);
  const auto lost = static_cast<uint64_t>(scaled);
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  if (rounding == Rounding::Nearest ? lost > kHalf - (kept & 1) : away && lost != 0) ++kept;
  const uint64_t bits =
      (static_cast<uint64_t>(unit - format.lowest_exponent) << format.fraction) + kept;
  const bool overflows_to_infinity = rounding == Rounding::Nearest || away;
  return sign | std::min(bits, overflows_to_infinity ? format.infinity : format.infinity - 1);
}

uint64_t pack_float(double value, Type type, Rounding rounding) {
  const auto bits = std::bit_cast<uint64_t>(value);
  if (type.bits == 64) return bits;
  if (std::isnan(value)) return device_nan(type);
  const bool negative = std::signbit(value);
  if (std::isinf(value)) return Format(type).infinity | (negative ? Format(type).sign : 0);
  constexpr uint64_t kImplicit = uint64_t{1} << 52;
  const int field = static_cast<int>(bits >> 52 & 0x7FF);
  return pack_float(negative, bits % kImplicit + (field != 0 ? kImplicit : 0),
                    std::max(field, 1) - 1075, type, rounding);
}

uint64_t pack_result(const Instruction& instruction, double value) {
  if (instruction.saturate) value = value > 0 ? std::min(value, 1.0) : 0.0;
  if (instruction.relu && value <= 0) value = 0;
  const uint64_t bits = pack_float(value, instruction.type, instruction.rounding);
  return instruction.flush && instruction.type.bits != 64 ? flushed(bits, Format(instruction.type))
                                                          : bits;
}

}  // namespace cudasim
