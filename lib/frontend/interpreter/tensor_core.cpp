#include "frontend/interpreter/tensor_core.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "frontend/ir/tensor_core.h"
#include "support/error.h"

namespace detc::interpreter {
namespace {

constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000;

struct Format {
  int exponent_bits, fraction_bits;
};
constexpr Format kF16{5, 10}, kBF16{8, 7}, kF32{8, 23};

/// If finite, its magnitude is `significand · 2^(exponent - fraction_bits)`.
struct Term {
  enum class Kind : uint8_t { Finite, Infinite, Nan };
  Kind kind;
  bool negative;
  int exponent;
  int fraction_bits;
  int64_t significand;

  bool is_zero() const { return kind == Kind::Finite && significand == 0; }
};
using Kind = Term::Kind;

/// A subnormal keeps the least normal exponent.
Term decode(uint32_t bits, Format format) {
  const uint32_t one = 1U << format.fraction_bits;
  const int top = (1 << format.exponent_bits) - 1;
  const int field = int(bits >> format.fraction_bits) & top;
  const uint32_t fraction = bits & (one - 1);
  return {field != top    ? Kind::Finite
          : fraction == 0 ? Kind::Infinite
                          : Kind::Nan,
          (bits >> (format.exponent_bits + format.fraction_bits) & 1) != 0,
          std::max(field, 1) - top / 2, format.fraction_bits,
          field == 0 ? fraction : one | fraction};
}

/// Exact, and not normalised.
Term times(const Term& a, const Term& b) {
  Kind kind = std::max(a.kind, b.kind);
  if (kind == Kind::Infinite && (a.is_zero() || b.is_zero())) kind = Kind::Nan;
  return {kind, a.negative != b.negative, a.exponent + b.exponent,
          a.fraction_bits + b.fraction_bits, a.significand * b.significand};
}

/// `magnitude · 2^places`, truncated.
int64_t shifted(int64_t magnitude, int places) {
  return places >= 0 ? magnitude << places : magnitude >> std::min(-places, 63);
}

/// The bits of `count · 2^unit`, rounded toward zero unless it overflows.
uint32_t to_f32(int64_t count, int unit) {
  if (count == 0) return 0;
  const int64_t magnitude = std::abs(count);
  const int exponent = std::max(unit + int(std::bit_width(uint64_t(magnitude))) - 1, -126);
  // The leading bit of a normal number adds the missing 1 to the exponent's field.
  const int64_t bits = (int64_t{exponent + 126} << 23) + shifted(magnitude, unit - exponent + 23);
  if (bits == 0) return 0;
  return (count < 0 ? kSign : 0) | uint32_t(std::min<int64_t>(bits, kInfinity));
}

uint32_t add_block(const TensorCore& core, std::span<const Term> terms) {
  uint32_t infinity = 0;
  int exponent = core.least_exponent;
  for (const Term& term : terms) {
    if (term.kind == Kind::Finite) {
      if (!term.is_zero()) exponent = std::max(exponent, term.exponent);
      continue;
    }
    const uint32_t own = term.negative ? kSign | kInfinity : kInfinity;
    if (term.kind == Kind::Nan || infinity == (own ^ kSign)) return canonical_nan(DType::F32);
    infinity = own;
  }
  if (infinity != 0) return infinity;

  const int unit = exponent - core.fraction_bits;
  int64_t count = 0;
  for (const Term& term : terms) {
    if (term.is_zero()) continue;
    const int64_t units = shifted(term.significand, term.exponent - term.fraction_bits - unit);
    count += term.negative ? -units : units;
  }
  return to_f32(count, unit);
}

}  // namespace

uint32_t tensor_core_sum(Profile profile, DType dtype, std::span<const uint16_t> a,
                         std::span<const uint16_t> b, uint32_t accumulator) {
  DETC_ASSERT(profile != Profile::Portable && is_half(dtype) && a.size() == b.size());
  const TensorCore core = tensor_core_of(profile);
  const Format format = dtype == DType::F16 ? kF16 : kBF16;
  std::array<Term, tensor_core_of(Profile::Sm90).products + 1> terms{};
  for (size_t first = 0; first < a.size(); first += core.products) {
    const size_t count = std::min<size_t>(core.products, a.size() - first);
    for (size_t i = 0; i < count; ++i) {
      terms[i] = times(decode(a[first + i], format), decode(b[first + i], format));
    }
    terms[count] = decode(accumulator, kF32);
    accumulator = add_block(core, std::span(terms).first(count + 1));
  }
  return accumulator;
}

}  // namespace detc::interpreter
