#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/bytes/word_products.h"
#include "frontend/ir/attributes.h"

namespace detc::cpu {

/// How a machine sums the products of one term of a block dot, exactly. A vector's lanes are
/// columns, and each holds a word of four weights.
class TermSums {
 public:
  TermSums(const ByteDotAttributes& bytes, const CpuMachine& machine);

  /// The words of a term.
  int64_t words() const { return words_; }
  /// Words of the kernel's `b`, as the instructions take them.
  Reg weights(Reg words) const;
  /// The code that stands for 0 among those.
  int zero() const { return zero_; }

  /// Where whole activations could saturate, each is two signed digits in base 16.
  int digits() const { return digits_; }
  /// A digit of `i8` activations. The high one is number 0.
  Reg digit(Reg codes, int number) const;

  /// A scalar word of a row's activations.
  using RowReader = std::function<Reg(int64_t row, int digit, int64_t word)>;
  /// The `i32` sums of all rows with all vectors, row by row. Each starts from its row's scalar in
  /// `starts`, and `weights` has the words of one vector after those of another.
  std::vector<Reg> multiply(const std::vector<Reg>& starts, const RowReader& read,
                            const std::vector<Reg>& weights) const;

 private:
  int64_t words_;
  /// The words that a sum takes before the next has its turn.
  int64_t words_at_once_;
  /// Of the weights, and of the activations' digits.
  ByteBounds most_;
  int zero_;
  bool flips_signs_ = false;
  int digits_ = 1;
};

}  // namespace detc::cpu
