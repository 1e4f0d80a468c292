#include "frontend/onnx/draft/terms.h"

#include "frontend/ir/scalar.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/literal.h"

namespace detc::onnx {

Term emit(std::string_view op, const std::vector<Arg>& args, const AttributeValues& attributes) {
  Term last;
  for (const Arg& arg : args) {
    if (const auto* term = std::get_if<Term>(&arg.content)) last = *term;
  }
  std::vector<Term> operands;
  operands.reserve(args.size());
  for (const Arg& arg : args) {
    if (const auto* size = std::get_if<Size>(&arg.content)) {
      operands.push_back(like(last, *size));
    } else if (const auto* number = std::get_if<long double>(&arg.content)) {
      operands.push_back(like(last, *number));
    } else {
      operands.push_back(std::get<Term>(arg.content));
    }
  }
  return last.draft().add(op, operands, attributes)[0];
}

Term scalar(Draft& draft, DType dtype, long double number) {
  Tensor tensor(TensorType{dtype, {}});
  tensor.set_bits(0, is_float(dtype) ? bits_of(static_cast<double>(number), dtype)
                                     : literal_bits({number}, dtype));
  return draft.constant(tensor);
}

Term filled(Draft& draft, const ValueType& type, long double number) {
  return broadcast(scalar(draft, type.dtype, number), type.shape);
}

Term size_scalar(Draft& draft, DType dtype, const Size& size) {
  if (size.is_fixed()) return scalar(draft, dtype, size.fixed());
  if (is_integer(dtype) && size_of(dtype) < 8) {
    const std::string reason = cat("the size ", size, " does not fit ", dtype);
    draft.require(size >= index_of(lowest_integer(dtype), dtype), reason);
    draft.require(size <= index_of(highest_integer(dtype), dtype), reason);
  }
  return cast(draft.add("size", {}, {{"value", size}})[0], dtype);
}

Term holds(Draft& draft, const Condition& condition) {
  return cast(size_scalar(draft, DType::I64, condition.indicator()), DType::Bool);
}

Term size_list(Draft& draft, const Shape& sizes) {
  if (sizes.is_fixed()) return integers(draft, {std::ssize(sizes)}, sizes.fixed());
  std::vector<Term> parts;
  parts.reserve(sizes.size());
  for (const Size& size : sizes) parts.push_back(size_scalar(draft, DType::I64, size));
  return stack(parts, 0);
}

Term simplified(Term x) {
  Draft& draft = x.draft();
  if (draft.is_constant(x) || !x.type().is_fixed()) return x;
  const std::optional<std::vector<Number>> numbers = draft.peek_numbers(x);
  if (!numbers) return x;
  if (std::ranges::all_of(*numbers, [](const Number& number) { return number.bits.has_value(); })) {
    Tensor tensor(x.type().fixed());
    for (int64_t i = 0; i < std::ssize(*numbers); ++i) tensor.set_bits(i, *(*numbers)[i].bits);
    return draft.constant(tensor);
  }
  if (numbers->size() > 1 || is_float(x.dtype())) return x;
  return reshape(size_scalar(draft, x.dtype(), numbers->front().over), x.shape());
}

Term integers(Draft& draft, const Dims& shape, const Dims& numbers) {
  Tensor tensor(TensorType{DType::I64, shape});
  for (int64_t i = 0; i < std::ssize(numbers); ++i) tensor.set_bits(i, numbers[i]);
  return draft.constant(tensor);
}

Term reals(Draft& draft, const TensorType& type, const std::vector<double>& numbers) {
  Tensor tensor(type);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    tensor.set_bits(i, bits_of(numbers[i], type.dtype));
  }
  return draft.constant(tensor);
}

Term iota(Draft& draft, const Size& count, DType dtype) {
  return draft.add("iota", {}, {{"dtype", dtype}, {"shape", Shape{count}}})[0];
}

Term modulo(Term a, Term b) {
  const Term rest = emit("rem", {a, b});
  if (is_unsigned(a.dtype())) return rest;
  const Term moved = select(ne(lt(rest, 0), lt(b, 0)), rest + b, rest);
  return select(eq(rest, 0), is_float(a.dtype()) ? sign(b) * 0 : rest, moved);
}

Term cast(Term x, DType dtype) {
  return x.dtype() == dtype ? x : emit("convert", {x}, {{"dtype", dtype}});
}

Term reshape(Term x, const Shape& shape) {
  return x.shape() == shape ? x : emit("reshape", {x}, {{"shape", shape}});
}

Term unsqueeze(Term x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + checked_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Term flatten_from(Term x, int64_t first) {
  DETC_ASSERT(first >= 0 && first <= x.rank());
  const auto split = x.shape().begin() + first;
  return reshape(x, joined(Shape(x.shape().begin(), split), {product({split, x.shape().end()})}));
}

Term along(Term vector, int64_t axis, int64_t rank) {
  return reshape(vector,
                 with_entry(Shape(rank - checked_axis(axis, rank), 1), 0, vector.elements()));
}

Term transpose(Term x, const Dims& perm) {
  return perm == axis_range(0, x.rank()) ? x : emit("transpose", {x}, {{"perm", perm}});
}

Term move_axis(Term x, int64_t from, int64_t to) {
  from = checked_axis(from, x.rank());
  Dims perm = other_axes(x.rank(), {from});
  perm.insert(perm.begin() + checked_axis(to, x.rank()), from);
  return transpose(x, perm);
}

Term broadcast(Term x, const Shape& shape) {
  return x.shape() == shape ? x : emit("broadcast", {x}, {{"shape", shape}});
}

Term slice(Term x, const Shape& start, const Shape& stop, const Dims& step) {
  AttributeValues attributes = {{"start", start}, {"stop", stop}};
  if (!all_equal_to(step, 1)) {
    attributes["step"] = step;
  } else if (all_equal_to(start, 0) && stop == x.shape()) {
    return x;
  }
  return emit("slice", {x}, attributes);
}

Term slice_axis(Term x, int64_t axis, const Size& start, const Size& stop, int64_t step) {
  axis = checked_axis(axis, x.rank());
  return slice(x, with_entry(Shape(x.rank(), 0), axis, start), with_entry(x.shape(), axis, stop),
               with_entry(Dims(x.rank(), 1), axis, step));
}

Term element_of(Term x, int64_t axis, const Size& place) {
  axis = checked_axis(axis, x.rank());
  return reshape(slice_axis(x, axis, place, place + 1), drop_axes(x.shape(), {axis}));
}

Term reverse(Term x, const Dims& axes) {
  return axes.empty() ? x : emit("reverse", {x}, {{"axes", axes}});
}

Term concat(const std::vector<Term>& parts, int64_t axis) {
  if (parts.empty()) fail("there is nothing to join");
  checked_axis(axis, parts[0].rank());
  return parts.size() == 1 ? parts[0] : parts[0].draft().add("concat", parts, {{"axis", axis}})[0];
}

Term stack(std::vector<Term> parts, int64_t axis) {
  for (Term& part : parts) part = unsqueeze(part, axis);
  return concat(parts, axis);
}

Term pad(Term x, const Arg& value, const Shape& low, const Shape& high) {
  if (all_equal_to(low, 0) && all_equal_to(high, 0)) return x;
  return emit("pad", {x, value}, {{"low", low}, {"high", high}});
}

Term take(Term x, Term indices, int64_t axis) {
  return emit("take", {x, indices}, {{"axis", axis}});
}

Term take_along(Term x, Term indices, int64_t axis) {
  return emit("take_along_axis", {x, indices}, {{"axis", axis}});
}

Term reduce(std::string_view op, Term x, const Dims& axes, bool keepdims) {
  if (axes.empty()) return x;
  AttributeValues attributes = {{"axes", axes}};
  if (keepdims) attributes["keepdims"] = true;
  return emit(op, {x}, attributes);
}

Term mirrored(Term indices, const Size& size, bool about_edges) {
  const Size period = max(about_edges ? 2 * size : 2 * size - 2, 1);
  const Term phase = modulo(indices, like(indices, period));
  return minimum(phase, (about_edges ? period - 1 : period) - phase);
}

Size times(const Size& a, const Size& b) {
  int64_t result = 0;
  if (a.is_fixed() && b.is_fixed() && __builtin_mul_overflow(a.fixed(), b.fixed(), &result)) {
    fail(a, " times ", b, " is too large for a size");
  }
  return checked_size(a * b);
}

Size evenly(Draft& draft, const Size& a, const Size& b, std::string_view what) {
  draft.require(b >= 1, what);
  draft.require(same_size(a % b, 0), what);
  return a / b;
}

Dims checked_axes(const Dims& axes, int64_t rank) {
  if (std::ssize(axes) > rank) fail(axes.size(), " axes are too many for rank ", rank);
  if (rank > kMaxRank) check_shape(Shape(rank));
  Dims checked;
  for (int64_t given : axes) {
    const int64_t axis = checked_axis(given, rank);
    if (has_axis(checked, axis)) fail("the axis ", axis, " is listed twice");
    checked.push_back(axis);
  }
  return checked;
}

Dims distinct_axes(const Dims& axes, int64_t rank) {
  Dims distinct;
  for (int64_t given : axes) {
    const int64_t axis = checked_axis(given, rank);
    if (!has_axis(distinct, axis)) distinct.push_back(axis);
  }
  return distinct;
}

void expect_shape(Term x, const Shape& shape, std::string_view what) {
  if (x.shape() == shape) return;
  require_equal(x.draft(), x.shape(), shape,
                cat(what, " is ", x.type(), ", and needs the shape [", join(shape, ","), ']'));
}

void expect_rank(Term x, int64_t least, int64_t most, std::string_view what) {
  if (x.rank() >= least && x.rank() <= most) return;
  fail(what, " is ", x.type(), ", and needs rank ", least, least == most ? "" : cat(" to ", most));
}

void require_equal(Draft& draft, const Shape& a, const Shape& b, std::string_view reason) {
  if (a.size() != b.size()) fail(reason);
  for (size_t i = 0; i < a.size(); ++i) draft.require(same_size(a[i], b[i]), reason);
}

}  // namespace detc::onnx
