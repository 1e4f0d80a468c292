#pragma once

#include <variant>

#include "frontend/ops/selection/selection.h"

// What the selections are written in. They count and place with integers alone, so no order of
// evaluation can show.
namespace detc::selection {

/// A value, or a number that takes the dtype of the other operand.
struct Arg {
  Arg(Value value) : content(value) {}
  Arg(const Size& size) : content(size) {}
  Arg(int64_t number) : content(Size(number)) {}

  std::variant<Value, Size> content;
};

/// An elementwise op, whose operands broadcast as NumPy's do.
Value apply(Op op, Value a, const Arg& b);
Value where(Value condition, Value a, const Arg& b);

inline Value operator+(Value a, const Arg& b) { return apply(Op::Add, a, b); }
inline Value operator-(Value a, const Arg& b) { return apply(Op::Sub, a, b); }
inline Value operator*(Value a, const Arg& b) { return apply(Op::Mul, a, b); }
inline Value operator/(Value a, const Arg& b) { return apply(Op::Div, a, b); }
inline Value operator&(Value a, const Arg& b) { return apply(Op::And, a, b); }
inline Value operator|(Value a, const Arg& b) { return apply(Op::Or, a, b); }
inline Value operator<<(Value a, const Arg& b) { return apply(Op::Shl, a, b); }
inline Value operator>>(Value a, const Arg& b) { return apply(Op::Shr, a, b); }
inline Value operator<(Value a, const Arg& b) { return apply(Op::Lt, a, b); }
inline Value operator>(Value a, const Arg& b) { return apply(Op::Gt, a, b); }
inline Value operator~(Value x) { return elementwise(Op::Not, {x}); }

/// The narrower of `i32` and `i64` that holds the places of so many elements, with room to spare.
DType index_dtype(const Size& count);
Value filled(Builder& builder, const ValueType& type, const Size& number);
/// 0, 1, ..., count - 1.
Value counting(Builder& builder, const Size& count, DType dtype);
Value flattened(Value x);
/// x with a new axis of size 1.
Value unsqueezed(Value x, int64_t axis);

/// x with the axes of `places`, which are clamped, in place of `axis`.
Value take(Value x, Value places, int64_t axis = 0);
/// The integer vector x, in which each update replaces a lower element at its slot. A slot outside
/// x drops its update.
Value raised(Value x, Value slots, Value updates);
/// How often each of the `count` slots occurs in a vector.
Value histogram(Value slots, const Size& count);
/// The places of a vector's elements in the stable order of a sort.
Value order_of(Value keys, const SortAttributes& how = {});
/// Likewise for integers in [0, count), whose other bits are not visited.
Value order_below(Value keys, const Size& count);
/// For n counts, the n + 1 sums of those before each place.
Value offsets_of(Value counts);

inline constexpr int64_t kWordBits = 32;
/// The `u32` words whose bits, from the lowest up, are the flags along the last axis.
Value packed(Value flags);
/// The set bits of each `u32`.
Value count_bits(Value words);

/// Items that are numbered through, owner after owner.
struct Items {
  Value owner;
  /// Among those of its owner.
  Value rank;
};

/// Measures the sum of a vector of counts, and gives that many items.
Items items_of(Value counts, const Found& total);
/// Measures how many of a vector's flags are set, and gives their places, ascending.
Value places_of(Value flags, const Found& count);

}  // namespace detc::selection
