#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// Host conversions between `f32` and the bits of the two half-precision dtypes. Narrowing rounds
// to nearest even, and gives the canonical NaN.
namespace detc {

inline float f16_to_f32(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const int fraction = bits & 0x3FF;
  const float magnitude = exponent == 0x1F ? (fraction != 0 ? NAN : INFINITY)
                          : exponent == 0  ? std::ldexp(float(fraction), -24)
                                           : std::ldexp(float(fraction | 0x400), exponent - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline uint16_t f32_to_f16(float value) {
  if (std::isnan(value)) return 0x7E00;
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (magnitude >= 65520.0f) return sign | 0x7C00;
  if (magnitude < 0x1p-14f) return sign | uint32_t(std::nearbyint(magnitude * 0x1p24f));
  const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - ((127 - 15) << 23);
  return sign | (rebiased + 0xFFF + (rebiased >> 13 & 1)) >> 13;
}

inline float bf16_to_f32(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t f32_to_bf16(float value) {
  if (std::isnan(value)) return 0x7FC0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

}  // namespace detc
