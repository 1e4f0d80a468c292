#include "frontend/ops/indexing.h"

#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

/// An operand and the way into it, for a Gather or a Scatter.
struct Access {
  Value operand;
  std::vector<Value> starts;
  Indexing indexing;
};

/// Gives an access that indexes nothing a new leading axis to index, so that every Gather and
/// Scatter has a start. `shape` is that of the result or the updates.
Access with_a_start(Access access, const Shape& shape) {
  if (!access.starts.empty()) return access;
  const Value x = access.operand;
  const Dims& index_axes = access.indexing.index_axes;
  return {reshape(x, joined(Shape{1}, x.shape())),
          {x.builder().splat({DType::I32, pick(shape, index_axes)}, 0)},
          {index_axes, {0}, Shape(1, 0), joined({-1}, access.indexing.follows)}};
}

Value gather(const Access& given, const Shape& shape) {
  Builder& builder = given.operand.builder();
  const ValueType type{given.operand.dtype(), shape};
  check_elements(shape);
  for (const Size& size : given.operand.shape()) {
    if (size.low() > 0 || std::ranges::count(shape, size) > 0) continue;
    builder.require(has_elements(shape) <= size, [] { return "x has no elements to take"; });
  }
  if (is_empty(shape) || is_empty(given.operand.shape())) return builder.splat(type, 0);
  Access access = with_a_start(given, shape);
  access.starts.insert(access.starts.begin(), access.operand);
  return builder.add(Op::Gather, type, access.starts, access.indexing);
}

Value scatter(const Access& given, Value updates, Combine combine) {
  const Value x = given.operand;
  if (is_empty(x.shape()) || is_empty(updates.shape())) return x;
  Access access = with_a_start(given, updates.shape());
  access.starts.insert(access.starts.begin(), {access.operand, updates});
  const Value result = x.builder().add(Op::Scatter, access.operand.type(), access.starts,
                                       ScatterAttributes{access.indexing, combine});
  return reshape(result, x.shape());
}

/// What `gather` and `scatter` each call StableHLO's dimension numbers.
struct DimensionKeys {
  std::string_view window_axes;    ///< Of the result or the updates.
  std::string_view collapsed;      ///< Of the operand.
  std::string_view indexed;        ///< Of the operand, for each entry of an index vector.
  std::string_view operand_batch;  ///< Of the operand.
  std::string_view index_batch;    ///< Of the indices.
};

constexpr DimensionKeys kGatherKeys = {"offset_dims", "collapsed_slice_dims", "start_index_map",
                                       "operand_batching_dims", "start_indices_batching_dims"};
constexpr DimensionKeys kScatterKeys = {"update_window_dims", "inserted_window_dims",
                                        "scatter_dims_to_operand_dims", "input_batching_dims",
                                        "scatter_indices_batching_dims"};

/// Checked dimension numbers.
struct Dimensions {
  Access access;      ///< All but its limits.
  Shape batch_shape;  ///< Of the indices, without the axis of their vectors.
  Dims window_axes;
  Dims kept;  ///< The operand's axis for each of `window_axes`.

  int64_t rank() const { return std::ssize(batch_shape) + std::ssize(window_axes); }
  /// Of the result or the updates, with these sizes on `window_axes`.
  Shape shape_with(const Shape& window) const {
    return pick(joined(batch_shape, window),
                inverse_of(joined(access.indexing.index_axes, window_axes)));
  }
  /// For a window with this size on each axis of the operand.
  void set_limits(const Shape& sizes) {
    for (int64_t axis : access.indexing.indexed) {
      access.indexing.limits.push_back(access.operand.shape()[axis] - sizes[axis]);
    }
  }
};

/// One tensor for each entry of the index vectors.
std::vector<Value> split_vectors(Value indices, int64_t axis, int64_t length) {
  if (axis == indices.rank()) return {indices};
  std::vector<Value> starts;
  starts.reserve(length);
  for (int64_t i = 0; i < length; ++i) {
    starts.push_back(
        reshape(slice_axis(indices, axis, i, i + 1), drop_axes(indices.shape(), {axis})));
  }
  return starts;
}

/// Makes each batching axis of the operand follow its axis of the indices, and gives the operand
/// with their sizes.
Value follow_batches(const Call& call, const DimensionKeys& keys, int64_t vector_axis,
                     Indexing& indexing) {
  const Dims operand_batch = call.axes(keys.operand_batch, call[0].rank());
  const Dims index_batch = call.axes(keys.index_batch, call[1].rank());
  check_disjoint(keys.index_batch, index_batch, "index_vector_dim", {vector_axis});
  check_disjoint(keys.indexed, indexing.indexed, keys.operand_batch, operand_batch);
  const Shape operand_sizes = pick(call[0].shape(), operand_batch);
  const Shape index_sizes = pick(call[1].shape(), index_batch);
  equated(call.builder(), operand_sizes, index_sizes, [&] {
    return cat(quote(keys.operand_batch), " and ", quote(keys.index_batch),
               " name axes of different sizes: [", join(operand_sizes), "] and [",
               join(index_sizes), ']');
  });
  Shape shape = call[0].shape();
  for (size_t i = 0; i < operand_batch.size(); ++i) {
    const int64_t place = index_batch[i] - (index_batch[i] > vector_axis ? 1 : 0);
    indexing.follows[operand_batch[i]] = indexing.index_axes[place];
    shape[operand_batch[i]] = index_sizes[i];
  }
  return conform(call[0], shape);
}

/// The operand's axes that are neither collapsed nor batching: those that a window runs along.
Dims kept_axes(const Call& call, const DimensionKeys& keys) {
  const Dims collapsed = call.axes(keys.collapsed, call[0].rank());
  const Dims batch = call.axes(keys.operand_batch, call[0].rank());
  check_disjoint(keys.collapsed, collapsed, keys.operand_batch, batch);
  Dims kept = other_axes(call[0].rank(), joined(collapsed, batch));
  if (const size_t count = call.get<Dims>(keys.window_axes).size(); count != kept.size()) {
    fail(quote(keys.window_axes), " needs an entry for each axis of x that is in neither ",
         quote(keys.collapsed), " nor ", quote(keys.operand_batch), ": ", kept.size(), ", not ",
         count);
  }
  return kept;
}

Dimensions read_dimensions(const Call& call, const DimensionKeys& keys) {
  const Value x = call[0];
  const Value indices = call[1];
  const bool implicit_vectors = call.get<int64_t>("index_vector_dim") == indices.rank();
  const int64_t vector_axis =
      implicit_vectors ? indices.rank() : call.axis("index_vector_dim", indices.rank());
  const Size vector_length = implicit_vectors ? 1 : indices.shape()[vector_axis];
  const Dims indexed = call.axes(keys.indexed, x.rank());
  call.require(same_size(vector_length, std::ssize(indexed)), quote(keys.indexed),
               " needs an entry for each entry of an index vector: ", vector_length, ", not ",
               indexed.size());

  Dimensions d{.batch_shape = drop_axes(indices.shape(), {vector_axis}),
               .kept = kept_axes(call, keys)};
  d.window_axes = call.axes(keys.window_axes, std::ssize(d.batch_shape) + std::ssize(d.kept));
  if (!std::ranges::is_sorted(d.window_axes)) fail(quote(keys.window_axes), " must ascend");
  Indexing indexing{other_axes(d.rank(), d.window_axes), indexed, {}, Dims(x.rank(), -1)};
  for (size_t i = 0; i < d.kept.size(); ++i) indexing.follows[d.kept[i]] = d.window_axes[i];
  const Value operand = follow_batches(call, keys, vector_axis, indexing);
  d.access = {operand, split_vectors(indices, vector_axis, std::ssize(indexed)), indexing};
  return d;
}

void check_fits(std::string_view what, const Shape& sizes, Value x, const Dims& axes) {
  for (int64_t axis : axes) {
    x.builder().require(sizes[axis] <= x.shape()[axis], [&] {
      return cat(what, " has size ", sizes[axis], " on axis ", axis, ", where x has only ",
                 x.shape()[axis]);
    });
  }
}

Results lower_gather(const Call& call) {
  Dimensions d = read_dimensions(call, kGatherKeys);
  Shape sizes = call.per_axis("slice_sizes", call[0].rank(), 0);
  check_fits("\"slice_sizes\"", sizes, call[0], d.kept);
  for (int64_t axis : other_axes(call[0].rank(), d.kept)) {
    call.require(sizes[axis] <= 1, "\"slice_sizes\" must be 1 on the collapsed or batching axis ",
                 axis, ", not ", sizes[axis]);
    sizes[axis] = 1;
  }
  d.set_limits(sizes);
  return gather(d.access, d.shape_with(pick(sizes, d.kept)));
}

Results lower_scatter(const Call& call) {
  Value updates = call[2];
  const Combine combine = call.get<Combine>("combine");
  if (updates.dtype() == DType::Bool && (combine == Combine::Add || combine == Combine::Mul)) {
    fail("scatter cannot ", combine, " bool", hint("\"max\" is or, and \"min\" is and"));
  }
  Dimensions d = read_dimensions(call, kScatterKeys);
  if (updates.rank() != d.rank()) {
    fail("scatter needs updates of rank ", d.rank(), ", not ", updates.rank());
  }
  const Shape shape = d.shape_with(pick(updates.shape(), d.window_axes));
  updates = required_as(updates, shape, [&] {
    return cat("scatter has index vectors in the shape [", join(d.batch_shape),
               "], and windows of updates in the shape [",
               join(drop_axes(call[2].shape(), d.window_axes)), ']');
  });
  Shape sizes(call[0].rank(), 1);
  for (size_t i = 0; i < d.kept.size(); ++i) sizes[d.kept[i]] = updates.shape()[d.window_axes[i]];
  check_fits("a window of updates", sizes, call[0], d.kept);
  d.set_limits(sizes);
  return scatter(d.access, updates, combine);
}

/// The operands from `first` on: a scalar for each axis of x.
std::vector<Value> scalar_starts(const Call& call, size_t first) {
  std::vector<Value> starts(call.operands().begin() + first, call.operands().end());
  if (std::ssize(starts) != call[0].rank()) {
    fail(call.op(), " needs one start per axis of x: ", call[0].rank(), ", not ", starts.size());
  }
  for (Value start : starts) {
    if (start.rank() != 0) fail(call.op(), " needs scalar starts, not ", start.type());
  }
  return starts;
}

Results lower_dynamic_slice(const Call& call) {
  const Value x = call[0];
  const Dims axes = axis_range(0, x.rank());
  Dimensions d{.access = {x, scalar_starts(call, 1), {{}, axes, {}, axes}}};
  const Shape sizes = call.per_axis("sizes", x.rank(), 0);
  check_fits("\"sizes\"", sizes, x, axes);
  d.set_limits(sizes);
  return sizes == x.shape() ? x : gather(d.access, sizes);
}

Results lower_dynamic_update_slice(const Call& call) {
  const Value x = call[0];
  const Value update = call[1];
  scalar_starts(call, 2);
  if (update.rank() != x.rank())
    fail("the update needs x's rank ", x.rank(), ", not ", update.rank());
  check_fits("the update", update.shape(), x, axis_range(0, x.rank()));
  if (is_empty(update.shape())) return x;
  if (update.shape() == x.shape()) return update;
  return call.builder().add(Op::DynamicUpdateSlice, x.type(), call.operands());
}

/// Adds `size` to each negative index, in a dtype that holds it.
Value count_from_end(Value indices, const Size& size) {
  if (is_unsigned(indices.dtype())) return indices;
  const bool narrow = indices.dtype() != DType::I64 && size.high() <= INT32_MAX;
  const Value wide = convert(indices, narrow ? DType::I32 : DType::I64);
  const Value negative = elementwise(Op::Lt, {wide, wide.builder().splat(wide.type(), 0)});
  const Value count = size_literal(wide.builder(), size, wide.dtype());
  const Value wrapped = elementwise(Op::Add, {wide, broadcast(count, wide.shape(), {})});
  return elementwise(Op::Select, {negative, wrapped, wide});
}

Results lower_take(const Call& call) {
  const Value x = call[0];
  const int64_t axis = call.axis("axis", x.rank());
  const Size size = x.shape()[axis];
  const int64_t after = axis + call[1].rank();
  Shape shape = drop_axes(x.shape(), {axis});
  shape.insert(shape.begin() + axis, call[1].shape().begin(), call[1].shape().end());
  const Dims follows =
      joined(joined(axis_range(0, axis), {-1}), axis_range(after, std::ssize(shape)));
  const Indexing indexing{axis_range(axis, after), {axis}, {size - 1}, follows};
  return gather({x, {count_from_end(call[1], size)}, indexing}, shape);
}

Results lower_take_along_axis(const Call& call) {
  const Value x = call[0];
  const Value indices = call[1];
  const int64_t axis = call.axis("axis", x.rank());
  if (indices.rank() != x.rank()) {
    fail("take_along_axis needs indices of x's rank ", x.rank(), ", not ", indices.rank());
  }
  const Size size = x.shape()[axis];
  const Shape shape = common_shape(call.builder(), with_entry(x.shape(), axis, 1), indices.shape());
  const Value whole = broadcast_to(x, with_entry(shape, axis, size));
  return gather_along(whole, broadcast_to(count_from_end(indices, size), shape), axis);
}

Value lower_segments(const Call& call, Combine combine) {
  const auto reason = [&] {
    return cat(call.op(), " needs ids of rank 1, with one id per row of data");
  };
  if (call[0].rank() == 0) fail(reason());
  const Shape rows = equated(call.builder(), call[1].shape(), pick(call[0].shape(), {0}), reason);
  const Value data = conform(call[0], with_entry(call[0].shape(), 0, rows[0]));
  const Value ids = conform(call[1], rows);
  const Size segments = call.size("num_segments");
  call.require(segments >= 0, "\"num_segments\" is negative: ", segments);
  const ValueType type{data.dtype(), with_entry(data.shape(), 0, segments)};
  check_shape(type.shape);
  const Value identity = call.builder().splat(type, identity_bits(combine, type.dtype));
  const Indexing indexing{{0}, {0}, {segments - 1}, with_entry(axis_range(0, data.rank()), 0, -1)};
  return scatter({identity, {ids}, indexing}, data, combine);
}

OpSpec segment_op(std::string_view name, Domain domain, Combine combine) {
  const auto lowering = [combine](const Call& call) { return lower_segments(call, combine); };
  const AttributeSpec segments{"num_segments", AttributeKind::Size};
  return {name, domain, {{"data"}, {"ids", Role::Index}}, {segments}, lowering};
}

/// `own`, the dimension numbers, and two hints that no lowering reads.
std::vector<AttributeSpec> indexing_attributes(const AttributeSpec& own,
                                               const DimensionKeys& keys) {
  using enum AttributeKind;
  return {own,
          {"index_vector_dim", Axis},
          defaulted(keys.window_axes, Axes, Dims{}),
          defaulted(keys.collapsed, Axes, Dims{}),
          defaulted(keys.indexed, Axes, Dims{}),
          defaulted(keys.operand_batch, Axes, Dims{}),
          defaulted(keys.index_batch, Axes, Dims{}),
          defaulted("indices_are_sorted", Flag, false),
          defaulted("unique_indices", Flag, false)};
}

}  // namespace

Value gather_along(Value x, Value indices, int64_t axis) {
  const Dims axes = axis_range(0, x.rank());
  const Indexing indexing{axes, {axis}, {x.shape()[axis] - 1}, with_entry(axes, axis, -1)};
  return gather({x, {indices}, indexing}, indices.shape());
}

std::vector<OpSpec> indexing_ops() {
  using enum AttributeKind;
  using enum Domain;
  const OperandSpec indices{"indices", Role::Index};
  const OperandSpec starts{"starts", Role::Index, true};
  return {
      {"dynamic_slice", Any, {{"x"}, starts}, {{"sizes", Sizes}}, lower_dynamic_slice},
      {"dynamic_update_slice", Any, {{"x"}, {"update"}, starts}, {}, lower_dynamic_update_slice},
      {"gather",
       Any,
       {{"x"}, indices},
       indexing_attributes({"slice_sizes", Sizes}, kGatherKeys),
       lower_gather},
      {"scatter",
       Any,
       {{"x"}, indices, {"updates"}},
       indexing_attributes({"combine", Combiner}, kScatterKeys),
       lower_scatter},
      {"take", Any, {{"x"}, indices}, {defaulted("axis", Axis, 0)}, lower_take},
      {"take_along_axis", Any, {{"x"}, indices}, {{"axis", Axis}}, lower_take_along_axis},
      segment_op("segment_sum", Numbers, Combine::Add),
      segment_op("segment_min", Any, Combine::Min),
      segment_op("segment_max", Any, Combine::Max),
  };
}

}  // namespace detc
