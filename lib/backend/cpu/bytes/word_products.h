#pragma once

#include <array>
#include <vector>

#include "backend/llvm/code.h"

// Exact sums of products of bytes, in the fewest instructions that the machine and the bytes'
// ranges allow. Bytes come as words, which are `u32` lanes of four. A vector fills a register, and
// a scalar is repeated. The bytes of `y` are signed, and `takes_unsigned_x` says what those of `x`
// are.
namespace detc::cpu {

constexpr bool takes_unsigned_x(const CpuMachine& machine) {
  return machine.byte_products == ByteProducts::Pairs ||
         machine.byte_products == ByteProducts::Vnni;
}

/// Whether one instruction adds a word's four products, whatever the bytes.
constexpr bool multiplies_words(const CpuMachine& machine) {
  return machine.byte_products == ByteProducts::Vnni ||
         machine.byte_products == ByteProducts::DotProd;
}

/// The greatest magnitudes of the bytes.
struct ByteBounds {
  int x, y;

  /// Other machines add neighbouring products in 16 bits. This many words' sums surely fit there.
  int64_t words_in_halves() const { return INT16_MAX / std::max(2 * x * y, 1); }
};

/// Adds to each `i32` lane of `sums` the products of its bytes in x[i] and y[i], for each i. Up to
/// `words_in_halves` words cost less together than apart.
Reg add_word_products(Reg sums, const std::vector<Reg>& x, const std::vector<Reg>& y,
                      ByteBounds most);

/// The even and the odd bytes of words, each widened to 16 bits, as words again. x86 multiplies
/// these if `words_in_halves` is 0, so an operand that is used often is best kept in this form.
std::array<Reg, 2> widened_words(Reg words, bool is_signed);
/// x86 only: adds the products of the even parts, or of the odd parts, of `widened_words`.
Reg add_widened_products(Reg sums, Reg x, Reg y);

}  // namespace detc::cpu
