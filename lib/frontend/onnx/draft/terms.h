#pragma once

#include <type_traits>

#include "frontend/ir/axes.h"
#include "frontend/onnx/draft/draft.h"
#include "support/error.h"

// The ops of the graph format as functions, in which lowerings are written. They fail as the op
// would. A view or conversion that would change nothing returns its operand.
namespace detc::onnx {

/// A term, or a number or size that takes the dtype of its node's last term.
struct Arg {
  Arg(Term term) : content(term) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Arg(T number) : content(static_cast<long double>(number)) {}
  Arg(const Size& size) : content(size) {}

  std::variant<Term, long double, Size> content;
};

Term emit(std::string_view op, const std::vector<Arg>& args,
          const AttributeValues& attributes = {});

Term scalar(Draft& draft, DType dtype, long double number);
Term filled(Draft& draft, const ValueType& type, long double number);
/// A scalar of x's dtype.
inline Term like(Term x, long double number) { return scalar(x.draft(), x.dtype(), number); }
/// The scalar that `scalar` gives at each run's sizes.
Term size_scalar(Draft& draft, DType dtype, const Size& size);
template <std::same_as<Size> T>
Term like(Term x, const T& size) {
  return size_scalar(x.draft(), x.dtype(), size);
}
/// A `bool` scalar.
Term holds(Draft& draft, const Condition& condition);
/// An `i64` vector.
Term size_list(Draft& draft, const Shape& sizes);
/// x as a constant, if it is small and the same at all sizes, or as a `size`, if it is one. This
/// keeps what a model computes from the fixed axes of a shape as constant as without ranges.
Term simplified(Term x);
Term integers(Draft& draft, const Dims& shape, const Dims& numbers);
Term reals(Draft& draft, const TensorType& type, const std::vector<double>& numbers);
/// 0, 1, ..., count - 1.
Term iota(Draft& draft, const Size& count, DType dtype = DType::I64);

inline Term operator+(const Arg& a, const Arg& b) { return emit("add", {a, b}); }
inline Term operator-(const Arg& a, const Arg& b) { return emit("sub", {a, b}); }
inline Term operator*(const Arg& a, const Arg& b) { return emit("mul", {a, b}); }
inline Term operator/(const Arg& a, const Arg& b) { return emit("div", {a, b}); }
inline Term operator&(Term a, Term b) { return emit("and", {a, b}); }
inline Term operator|(Term a, Term b) { return emit("or", {a, b}); }
inline Term operator-(Term x) { return emit("neg", {x}); }
inline Term eq(const Arg& a, const Arg& b) { return emit("eq", {a, b}); }
inline Term ne(const Arg& a, const Arg& b) { return emit("ne", {a, b}); }
inline Term lt(const Arg& a, const Arg& b) { return emit("lt", {a, b}); }
inline Term le(const Arg& a, const Arg& b) { return emit("le", {a, b}); }
inline Term gt(const Arg& a, const Arg& b) { return emit("gt", {a, b}); }
inline Term ge(const Arg& a, const Arg& b) { return emit("ge", {a, b}); }
inline Term minimum(const Arg& a, const Arg& b) { return emit("minimum", {a, b}); }
inline Term maximum(const Arg& a, const Arg& b) { return emit("maximum", {a, b}); }
inline Term clamp(Term x, const Arg& low, const Arg& high) { return emit("clamp", {x, low, high}); }
inline Term fma(const Arg& a, const Arg& b, const Arg& c) { return emit("fma", {a, b, c}); }
inline Term select(Term condition, const Arg& a, const Arg& b) {
  return emit("select", {condition, a, b});
}
inline Term abs(Term x) { return emit("abs", {x}); }
inline Term sign(Term x) { return emit("sign", {x}); }
inline Term round(Term x) { return emit("round", {x}); }
inline Term sqrt(Term x) { return emit("sqrt", {x}); }
inline Term exp(Term x) { return emit("exp", {x}); }
inline Term expm1(Term x) { return emit("expm1", {x}); }
inline Term log(Term x) { return emit("log", {x}); }
inline Term log1p(Term x) { return emit("log1p", {x}); }
inline Term tanh(Term x) { return emit("tanh", {x}); }
/// The remainder with the sign of b.
Term modulo(Term a, Term b);

Term cast(Term x, DType dtype);
/// x in the dtype that arithmetic on it is done in.
inline Term wide(Term x) { return cast(x, compute_dtype(x.dtype())); }

Term reshape(Term x, const Shape& shape);
/// Of a tensor with one element.
inline Term as_scalar(Term x) { return reshape(x, {}); }
Term unsqueeze(Term x, int64_t axis);
/// x with the axes from `first` on joined into one.
Term flatten_from(Term x, int64_t first);
/// A vector, shaped to broadcast along one axis of a tensor of this rank.
Term along(Term vector, int64_t axis, int64_t rank);
Term transpose(Term x, const Dims& perm);
Term move_axis(Term x, int64_t from, int64_t to);
Term broadcast(Term x, const Shape& shape);
Term slice(Term x, const Shape& start, const Shape& stop, const Dims& step);
Term slice_axis(Term x, int64_t axis, const Size& start, const Size& stop, int64_t step = 1);
/// x at one place of an axis, without that axis.
Term element_of(Term x, int64_t axis, const Size& place);
Term reverse(Term x, const Dims& axes);
Term concat(const std::vector<Term>& parts, int64_t axis);
/// Joins tensors of one shape along a new axis.
Term stack(std::vector<Term> parts, int64_t axis);
Term pad(Term x, const Arg& value, const Shape& low, const Shape& high);
Term take(Term x, Term indices, int64_t axis);
Term take_along(Term x, Term indices, int64_t axis);
/// One of the format's reductions.
Term reduce(std::string_view op, Term x, const Dims& axes, bool keepdims);

/// Indices of any value, brought into [0, size) by mirroring about the first and last elements, or
/// about their outer edges.
Term mirrored(Term indices, const Size& size, bool about_edges);

/// a * b. Fails if that is beyond the limit on sizes.
Size times(const Size& a, const Size& b);
/// a / b. Requires, for the reason `what`, that this is whole.
Size evenly(Draft& draft, const Size& a, const Size& b, std::string_view what);
/// Distinct axes of a tensor of this rank, made non-negative.
Dims checked_axes(const Dims& axes, int64_t rank);
/// The same, for the ops that take an axis which is listed twice as listed once.
Dims distinct_axes(const Dims& axes, int64_t rank);
/// Requires that x, which the message calls `what`, has this shape or rank.
void expect_shape(Term x, const Shape& shape, std::string_view what);
void expect_rank(Term x, int64_t least, int64_t most, std::string_view what);
/// Requires that the lists have one length and the same sizes.
void require_equal(Draft& draft, const Shape& a, const Shape& b, std::string_view reason);

}  // namespace detc::onnx
