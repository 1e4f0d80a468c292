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
    const auto* term = std::get_if<Term>(&arg.content);
    operands.push_back(term != nullptr ? *term : like(last, std::get<long double>(arg.content)));
  }
  return last.draft().add(op, operands, attributes)[0];
}

Term scalar(Draft& draft, DType dtype, long double number) {
  Tensor tensor(TensorType{dtype, {}});
  tensor.set_bits(0, is_float(dtype) ? bits_of(static_cast<double>(number), dtype)
                                     : literal_bits({number}, dtype));
  return draft.constant(tensor);
}

Term filled(Draft& draft, const TensorType& type, long double number) {
  return broadcast(scalar(draft, type.dtype, number), type.shape);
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

Term iota(Draft& draft, int64_t count, DType dtype) {
  return draft.add("iota", {}, {{"dtype", dtype}, {"shape", Dims{count}}})[0];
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

Term reshape(Term x, const Dims& shape) {
  return x.shape() == shape ? x : emit("reshape", {x}, {{"shape", shape}});
}

Term unsqueeze(Term x, int64_t axis) {
  Dims shape = x.shape();
  shape.insert(shape.begin() + checked_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Term flatten_from(Term x, int64_t first) {
  DETC_ASSERT(first >= 0 && first <= x.rank());
  const auto split = x.shape().begin() + first;
  return reshape(x, joined({x.shape().begin(), split}, {product({split, x.shape().end()})}));
}

Term along(Term vector, int64_t axis, int64_t rank) {
  return reshape(vector,
                 with_entry(Dims(rank - checked_axis(axis, rank), 1), 0, vector.elements()));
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

Term broadcast(Term x, const Dims& shape) {
  return x.shape() == shape ? x : emit("broadcast", {x}, {{"shape", shape}});
}

Term slice(Term x, const Dims& start, const Dims& stop, const Dims& step) {
  AttributeValues attributes = {{"start", start}, {"stop", stop}};
  if (!all_equal_to(step, 1)) {
    attributes["step"] = step;
  } else if (all_equal_to(start, 0) && stop == x.shape()) {
    return x;
  }
  return emit("slice", {x}, attributes);
}

Term slice_axis(Term x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  axis = checked_axis(axis, x.rank());
  return slice(x, with_entry(Dims(x.rank(), 0), axis, start), with_entry(x.shape(), axis, stop),
               with_entry(Dims(x.rank(), 1), axis, step));
}

Term element_of(Term x, int64_t axis, int64_t place) {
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

Term pad(Term x, Arg value, const Dims& low, const Dims& high) {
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

Term mirrored(Term indices, int64_t size, bool about_edges) {
  const int64_t period = std::max<int64_t>(about_edges ? 2 * size : 2 * size - 2, 1);
  const Term phase = modulo(indices, like(indices, period));
  return minimum(phase, (about_edges ? period - 1 : period) - phase);
}

int64_t times(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail(a, " times ", b, " is too large for a size");
  return checked_size(result);
}

Dims checked_axes(const Dims& axes, int64_t rank) {
  if (std::ssize(axes) > rank) fail(axes.size(), " axes are too many for rank ", rank);
  if (rank > kMaxRank) check_shape(Dims(rank));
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

void expect_shape(Term x, const Dims& shape, std::string_view what) {
  if (x.shape() != shape)
    fail(what, " is ", x.type(), ", and needs the shape [", join(shape, ","), ']');
}

void expect_rank(Term x, int64_t least, int64_t most, std::string_view what) {
  if (x.rank() >= least && x.rank() <= most) return;
  fail(what, " is ", x.type(), ", and needs rank ", least, least == most ? "" : cat(" to ", most));
}

}  // namespace detc::onnx
