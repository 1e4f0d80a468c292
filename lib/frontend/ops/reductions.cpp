#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/composites.h"
#include "frontend/ops/indexing.h"
#include "frontend/ops/limits.h"

// Ops that work along axes: reductions, scans, sorts, softmax and the norms.
namespace detc {
namespace {

Dims reduced_axes(const Call& call) {
  const int64_t rank = call[0].rank();
  return call.has("axes") ? call.axes("axes", rank) : axis_range(0, rank);
}

Value apply_keepdims(const Call& call, Value reduced, const Dims& axes) {
  if (!call.get<bool>("keepdims")) return reduced;
  Shape shape = call[0].shape();
  for (int64_t axis : axes) shape[axis] = 1;
  return reshape(reduced, shape);
}

Value lower_reduction(const Call& call, Combine combine) {
  const Dims axes = reduced_axes(call);
  const Value reduced = reduce(widened(call[0]), axes, combine);
  return apply_keepdims(call, convert(reduced, call[0].dtype()), axes);
}

Results lower_mean(const Call& call) {
  const Dims axes = reduced_axes(call);
  return apply_keepdims(call, mean(call[0], axes), axes);
}

void check_holds_indices(const Call& call, DType dtype, const Size& size) {
  if (!is_integer(dtype)) fail("\"dtype\" must be an integer dtype, not ", dtype);
  call.require(size <= sizes_held_by(dtype).high + 1, dtype,
               " cannot hold the indices of an axis of size ", size);
}

Value lower_arg_extreme(const Call& call, Op op) {
  const Value x = call[0];
  const int64_t axis = call.axis("axis", x.rank());
  const ValueType type{call.get<DType>("dtype"), drop_axes(x.shape(), {axis})};
  call.require(x.shape()[axis] >= 1, call.op(), " has no element to pick: axis ", axis,
               " is empty");
  check_holds_indices(call, type.dtype, x.shape()[axis]);
  return apply_keepdims(call, call.builder().add(op, type, {x}, AxisAttributes{axis}), {axis});
}

/// Moves each element one step along `axis`, dropping the last, and puts `bits` first.
Value shifted(Value x, int64_t axis, uint64_t bits) {
  const Shape zeros(x.rank(), 0);
  const Size size = x.shape()[axis], kept = max(size - 1, 0);
  return pad(slice_axis(x, axis, 0, kept), x.builder().splat({x.dtype(), {}}, bits),
             with_entry(zeros, axis, 1), with_entry(zeros, axis, size - kept - 1),
             Dims(x.rank(), 0));
}

Value lower_scan(const Call& call, Combine combine) {
  const int64_t axis = call.axis("axis", call[0].rank());
  if (is_empty(call[0].shape())) return call[0];
  const Dims reversed = call.get<bool>("reverse") ? Dims{axis} : Dims{};
  const Value terms = reverse(widened(call[0]), reversed);
  Value prefixes =
      call.builder().add(Op::Scan, terms.type(), {terms}, ScanAttributes{axis, combine});
  prefixes = convert(prefixes, call[0].dtype());
  if (call.get<bool>("exclusive")) {
    prefixes = shifted(prefixes, axis, identity_bits(combine, prefixes.dtype()));
  }
  return reverse(prefixes, reversed);
}

Value sorted_order(const Call& call, int64_t axis, DType dtype) {
  const Dims axis_last = joined(other_axes(call[0].rank(), {axis}), {axis});
  const Value keys = transpose(call[0], axis_last);
  const Value order = call.builder().add(Op::ArgSort, {dtype, keys.shape()}, {keys},
                                         SortAttributes{call.get<bool>("descending")});
  return transpose(order, inverse_of(axis_last));
}

Results lower_argsort(const Call& call) {
  const int64_t axis = call.axis("axis", call[0].rank());
  check_holds_indices(call, call.get<DType>("dtype"), call[0].shape()[axis]);
  return sorted_order(call, axis, call.get<DType>("dtype"));
}

Results lower_sort(const Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t axis = call.axis("axis", call[0].rank());
  const Value order =
      sorted_order(call, axis, shape[axis].high() <= INT32_MAX ? DType::I32 : DType::I64);
  std::vector<Value> results;
  for (Value operand : call.operands()) {
    operand = required_as(operand, shape, [] { return "sort needs inputs of one shape"; });
    results.push_back(gather_along(operand, order, axis));
  }
  return results;
}

int64_t last_axis(const Call& call) {
  if (call[0].rank() == 0) fail(call.op(), " works on the last axis, and a scalar has none");
  return call[0].rank() - 1;
}

Results lower_top_k(const Call& call) {
  const Value x = call[0];
  const int64_t axis = last_axis(call);
  const Size k = call.size("k");
  for (const Condition& bound : {k >= 0, k <= x.shape()[axis]}) {
    call.require(bound, "\"k\" is ", k, ", and must be from 0 to the last axis's size ",
                 x.shape()[axis]);
  }
  check_holds_indices(call, DType::I32, x.shape()[axis]);
  const Value order =
      call.builder().add(Op::TopK, {DType::I32, with_entry(x.shape(), axis, k)}, {x});
  return std::vector{gather_along(x, order, axis), order};
}

Results lower_softmax(const Call& call) {
  return softmax(call[0], call.axis("axis", call[0].rank()));
}

Results lower_log_softmax(const Call& call) {
  return log_softmax(call[0], call.axis("axis", call[0].rank()));
}

/// `layer_norm` if there is a bias, else `rms_norm`.
Results lower_norm(const Call& call) {
  const Value x = call[0];
  last_axis(call);
  const double epsilon = call.get<double>("epsilon");
  if (epsilon < 0) fail("\"epsilon\" is negative: ", Literal{epsilon});
  literal_bits({epsilon}, compute_dtype(x.dtype()));
  const Value scale = broadcast_to(call[1], x.shape());
  if (call.operands().size() == 2) return rms_norm(x, scale, epsilon);
  return layer_norm(x, scale, broadcast_to(call[2], x.shape()), epsilon);
}

std::vector<AttributeSpec> reduction_attributes() {
  using enum AttributeKind;
  return {defaulted("axes", Axes), defaulted("keepdims", Flag, false)};
}

OpSpec reduction_op(std::string_view name, Domain domain, Combine combine) {
  const auto lowering = [combine](const Call& call) { return lower_reduction(call, combine); };
  return {name, domain, {{"x"}}, reduction_attributes(), lowering};
}

OpSpec spread_op(std::string_view name, Value (*measure)(Value, const Dims&, double)) {
  std::vector<AttributeSpec> attributes = reduction_attributes();
  attributes.push_back(defaulted("correction", AttributeKind::Real, 0.0));
  return {name, Domain::Floats, {{"x"}}, attributes, [measure](const Call& call) {
            const Dims axes = reduced_axes(call);
            return apply_keepdims(call, measure(call[0], axes, call.get<double>("correction")),
                                  axes);
          }};
}

OpSpec arg_extreme_op(std::string_view name, Op op) {
  using enum AttributeKind;
  return {
      name,
      Domain::Any,
      {{"x"}},
      {{"axis", Axis}, defaulted("keepdims", Flag, false), defaulted("dtype", Type, DType::I32)},
      [op](const Call& call) { return lower_arg_extreme(call, op); }};
}

OpSpec scan_op(std::string_view name, Domain domain, Combine combine) {
  using enum AttributeKind;
  return {name,
          domain,
          {{"x"}},
          {{"axis", Axis}, defaulted("reverse", Flag, false), defaulted("exclusive", Flag, false)},
          [combine](const Call& call) { return lower_scan(call, combine); }};
}

}  // namespace

std::vector<OpSpec> reduction_ops() {
  using enum AttributeKind;
  using enum Domain;
  const AttributeSpec axis = defaulted("axis", Axis, -1);
  const AttributeSpec descending = defaulted("descending", Flag, false);
  const AttributeSpec epsilon = defaulted("epsilon", Real, 1e-5);
  return {
      reduction_op("sum", Numbers, Combine::Add),
      reduction_op("prod", Numbers, Combine::Mul),
      reduction_op("reduce_min", Any, Combine::Min),
      reduction_op("reduce_max", Any, Combine::Max),
      reduction_op("all", Bool, Combine::Min),
      reduction_op("any", Bool, Combine::Max),
      {"mean", Floats, {{"x"}}, reduction_attributes(), lower_mean},
      spread_op("var", variance),
      spread_op("std", standard_deviation),
      arg_extreme_op("argmin", Op::ArgMin),
      arg_extreme_op("argmax", Op::ArgMax),
      scan_op("cumsum", Numbers, Combine::Add),
      scan_op("cumprod", Numbers, Combine::Mul),
      scan_op("cummin", Any, Combine::Min),
      scan_op("cummax", Any, Combine::Max),
      {"sort", Any, {{"key"}, {"others", Role::Payload, true}}, {axis, descending}, lower_sort},
      {"argsort",
       Any,
       {{"x"}},
       {axis, descending, defaulted("dtype", Type, DType::I32)},
       lower_argsort},
      {"top_k", Any, {{"x"}}, {{"k", Size}}, lower_top_k},
      {"softmax", Floats, {{"x"}}, {axis}, lower_softmax},
      {"log_softmax", Floats, {{"x"}}, {axis}, lower_log_softmax},
      {"layer_norm", Floats, {{"x"}, {"scale"}, {"bias"}}, {epsilon}, lower_norm},
      {"rms_norm", Floats, {{"x"}, {"scale"}}, {epsilon}, lower_norm},
  };
}

}  // namespace detc
