#include "backend/cpu/bytes/word_products.h"

#include "backend/llvm/byte_products.h"

namespace detc::cpu {
namespace {

/// The `i16` products of the even bytes, or of the odd ones, of signed words.
Reg alternate_products(Reg x, Reg y, int parity) {
  const auto widened = [&](Reg words) {
    // One shuffle serves both parities, since Arm multiplies either half of a register.
    const Reg bytes = relane(words, DType::I8);
    const int half = bytes.width() / 2;
    std::vector<int> order(bytes.width());
    for (int i = 0; i < bytes.width(); ++i) order[i] = i % half * 2 + i / half;
    return convert(sub_lanes(pick_lanes(bytes, bytes, order), parity * half, half), DType::I16);
  };
  return widened(x) * widened(y);
}

/// The `i16` sums of neighbouring products, which must fit.
Reg pair_sums(Reg x, Reg y) {
  if (takes_unsigned_x(current_target().cpu())) return byte_pair_products(x, y);
  return alternate_products(x, y, 0) + alternate_products(x, y, 1);
}

Reg add_halves(Reg sums, Reg halves) {
  if (!takes_unsigned_x(current_target().cpu())) return sums + half_pair_sums(halves);
  return sums + half_pair_products(halves, splat(constant(DType::I16, 1), halves.width()));
}

/// For bytes of which even two products may not fit 16 bits.
Reg add_large_products(Reg sums, Reg x, Reg y) {
  if (!takes_unsigned_x(current_target().cpu())) {
    return add_halves(add_halves(sums, alternate_products(x, y, 0)), alternate_products(x, y, 1));
  }
  const auto [x_even, x_odd] = widened_words(x, /*is_signed=*/false);
  const auto [y_even, y_odd] = widened_words(y, /*is_signed=*/true);
  return add_widened_products(add_widened_products(sums, x_even, y_even), x_odd, y_odd);
}

}  // namespace

Reg add_word_products(Reg sums, const std::vector<Reg>& x, const std::vector<Reg>& y,
                      ByteBounds most) {
  const int64_t together = most.words_in_halves(), count = std::ssize(x);
  Reg halves;
  for (int64_t i = 0; i < count; ++i) {
    const Reg left = splat(x[i], sums.width()), right = splat(y[i], sums.width());
    if (multiplies_words(current_target().cpu())) {
      sums = add_byte_products(sums, x[i], right);
    } else if (together == 0) {
      sums = add_large_products(sums, left, right);
    } else {
      halves = i % together == 0 ? pair_sums(left, right) : halves + pair_sums(left, right);
      if ((i + 1) % together == 0 || i + 1 == count) sums = add_halves(sums, halves);
    }
  }
  return sums;
}

std::array<Reg, 2> widened_words(Reg words, bool is_signed) {
  const Reg halves = relane(words, is_signed ? DType::I16 : DType::U16);
  return {relane(halves << 8 >> 8, DType::U32), relane(halves >> 8, DType::U32)};
}

Reg add_widened_products(Reg sums, Reg x, Reg y) {
  const auto halves = [&](Reg words) { return relane(splat(words, sums.width()), DType::I16); };
  return sums + half_pair_products(halves(x), halves(y));
}

}  // namespace detc::cpu
