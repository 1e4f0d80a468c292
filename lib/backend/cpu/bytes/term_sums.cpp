#include "backend/cpu/bytes/term_sums.h"

#include "frontend/ir/products.h"

namespace detc::cpu {
namespace {

constexpr int kDigitBits = 4, kBase = 1 << kDigitBits, kLargestDigit = kBase / 2;
constexpr int kSignBit = 0x80;

}  // namespace

TermSums::TermSums(const ByteDotAttributes& bytes, const CpuMachine& machine)
    : words_(bytes.block / kWordBytes),
      words_at_once_(multiplies_words(machine) ? 1 : words_),
      most_{bytes.most, INT8_MAX},
      zero_(bytes.zero) {
  if (!takes_unsigned_x(machine) && most_.x > INT8_MAX) {
    flips_signs_ = true;
    zero_ -= kSignBit;
    most_.x = kSignBit;
  }
  if (!multiplies_words(machine) && most_.words_in_halves() == 0) {
    digits_ = 2;
    most_.y = kLargestDigit;
  }
}

Reg TermSums::weights(Reg words) const { return flips_signs_ ? words ^ 0x80808080U : words; }

Reg TermSums::digit(Reg codes, int number) const {
  if (digits_ == 1) return codes;
  if (number == 0) return (codes >> kDigitBits) + (codes >> (kDigitBits - 1) & 1);
  return ((codes + kLargestDigit) & (kBase - 1)) - kLargestDigit;
}

std::vector<Reg> TermSums::multiply(const std::vector<Reg>& starts, const RowReader& read,
                                    const std::vector<Reg>& weights) const {
  const int64_t vectors = std::ssize(weights) / words_;
  const int width = weights[0].width();
  std::vector<Reg> sums(starts.size() * vectors, splat(constant(DType::I32, 0), width));
  for (int digit = 0; digit < digits_; ++digit) {
    if (digit + 1 == digits_) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] * kBase + starts[i / vectors];
    }
    for (int64_t first = 0; first < words_; first += words_at_once_) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        std::vector<Reg> x, y;
        for (int64_t word = first; word < first + words_at_once_; ++word) {
          x.push_back(weights[i % vectors * words_ + word]);
          y.push_back(read(i / vectors, digit, word));
        }
        sums[i] = add_word_products(sums[i], x, y, most_);
      }
    }
  }
  return sums;
}

}  // namespace detc::cpu
