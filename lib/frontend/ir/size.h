#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/signature.h"

namespace detc {

struct Condition;
struct Polynomial;

/// An integer that is known once the dimensions that are ranges have been set: a number, or a
/// polynomial in those dimensions and in quotients, minima, maxima and comparisons of other sizes.
///
/// It is kept in a normal form, so `==` says that two sizes are equal at all times, and `!=` only
/// that this is not known. `<` and the like give a `Condition`, to ask `surely` or `maybe` about.
class Size {
 public:
  Size(int64_t number = 0) : constant_(number) {}
  static Size dim(std::string name, DimRange range);
  /// Throws if the formula names another dimension.
  static Size of(const Formula& formula, const DimChoices& dims);

  bool is_fixed() const { return terms_ == nullptr; }
  /// The number, for code that cannot take a range. Throws the advice to list sizes if it is none.
  int64_t fixed() const { return is_fixed() ? constant_ : refuse_range(); }
  /// Inclusive bounds, which need not be reached. They stop at ±2⁶².
  int64_t low() const { return is_fixed() ? constant_ : lowest(); }
  int64_t high() const { return is_fixed() ? constant_ : highest(); }
  /// Its value at these sizes.
  int64_t at(const DimValues& values) const;
  /// The dimensions that it depends on.
  DimRanges dims() const;
  Formula formula() const;

  friend Size operator+(const Size& a, const Size& b) {
    int64_t sum = 0;
    return both_fixed(a, b) && !__builtin_add_overflow(a.constant_, b.constant_, &sum) ? sum
                                                                                       : add(a, b);
  }
  friend Size operator*(const Size& a, const Size& b) {
    int64_t product = 0;
    return both_fixed(a, b) && !__builtin_mul_overflow(a.constant_, b.constant_, &product)
               ? product
               : multiply(a, b);
  }
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  /// Rounds down. Where a ranged divisor is 0 the result is unspecified, and nothing traps.
  friend Size operator/(const Size& a, const Size& b) {
    return both_fixed(a, b) && b.constant_ > 0 ? floor_div(a.constant_, b.constant_) : divide(a, b);
  }
  friend Size operator%(const Size& a, const Size& b) { return a - a / b * b; }
  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator-=(const Size& other) { return *this = *this - other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }
  Size& operator/=(const Size& other) { return *this = *this / other; }

  /// An order for sorting, which is by value only among fixed sizes.
  friend std::strong_ordering compare(const Size& a, const Size& b) {
    return a.terms_ == b.terms_ ? a.constant_ <=> b.constant_ : compare_terms(a, b);
  }
  friend bool operator==(const Size& a, const Size& b) { return std::is_eq(compare(a, b)); }
  friend Condition operator<=(const Size& a, const Size& b);
  friend Condition operator<(const Size& a, const Size& b);
  friend Condition operator>=(const Size& a, const Size& b);
  friend Condition operator>(const Size& a, const Size& b);

  /// The normal form, for the files that include polynomial.h.
  Size(int64_t constant, std::shared_ptr<const Polynomial> terms)
      : constant_(constant), terms_(std::move(terms)) {}
  int64_t constant_term() const { return constant_; }
  const std::shared_ptr<const Polynomial>& other_terms() const { return terms_; }

 private:
  static bool both_fixed(const Size& a, const Size& b) { return a.is_fixed() && b.is_fixed(); }
  static Size add(const Size& a, const Size& b);
  static Size multiply(const Size& a, const Size& b);
  static Size divide(const Size& a, const Size& b);
  static std::strong_ordering compare_terms(const Size& a, const Size& b);
  [[noreturn]] int64_t refuse_range() const;
  int64_t lowest() const;
  int64_t highest() const;

  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> terms_;
};

/// For maps and sets of sizes.
struct SizeOrder {
  bool operator()(const Size& a, const Size& b) const { return std::is_lt(compare(a, b)); }
};

Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
inline Size clamp(const Size& x, const Size& low, const Size& high) {
  return min(max(x, low), high);
}
inline Size ceil_div(const Size& a, const Size& b) { return (a + b - 1) / b; }
inline Size round_up(const Size& a, const Size& multiple) {
  return ceil_div(a, multiple) * multiple;
}
/// a / b, if the normal forms show that b divides a at all times.
std::optional<Size> exact_quotient(const Size& a, const Size& b);
inline bool divides(const Size& b, const Size& a) { return exact_quotient(a, b).has_value(); }
/// A divisor of both that is never negative, and as large as their normal forms show.
Size gcd(const Size& a, const Size& b);
/// The largest number that the normal form shows to divide it. 0 for 0.
int64_t fixed_factor(const Size& size);

/// The text of its formula.
std::string to_string(const Size& size);

/// left <= right, or left == right.
struct Condition {
  Size left, right;
  bool is_equality = false;

  /// 1 where it holds, and 0 elsewhere.
  Size indicator() const;
  Formula formula() const;
};

inline Condition operator<=(const Size& a, const Size& b) { return {a, b}; }
inline Condition operator<(const Size& a, const Size& b) { return {a + 1, b}; }
inline Condition operator>=(const Size& a, const Size& b) { return {b, a}; }
inline Condition operator>(const Size& a, const Size& b) { return {b + 1, a}; }
inline Condition same_size(const Size& a, const Size& b) { return {a, b, true}; }
Condition operator!(const Condition& condition);

/// Whether it is proved to hold at all sizes.
bool surely(const Condition& condition);
/// Whether it is not proved to fail at all sizes.
bool maybe(const Condition& condition);

}  // namespace detc
