#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

/// Indices into an axis of this size, which may count from its end.
Term checked_places(Term indices, const Size& size) { return checked(indices, -size, size); }

/// Checks indices into one axis, and counts the negative ones from the end.
Term resolved(Term indices, const Size& size) {
  const Term index = cast(checked_places(indices, size), DType::I64);
  return select(lt(index, 0), index + size, index);
}

/// Likewise for vectors of indices along the last axis, with an entry for each of `sizes`.
Term resolved_vectors(Term indices, const Shape& sizes) {
  if (!is_integer(indices.dtype())) fail("indices need an integer dtype, not ", indices.dtype());
  if (sizes.empty()) return indices;
  if (sizes == Shape(sizes.size(), sizes[0])) return resolved(indices, sizes[0]);
  std::vector<Term> entries;
  entries.reserve(sizes.size());
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    entries.push_back(resolved(slice_axis(indices, indices.rank() - 1, i, i + 1), sizes[i]));
  }
  return concat(entries, indices.rank() - 1);
}

Outputs lower_gather(const Site& site) {
  const int64_t axis = site.axis(site[0].rank(), 0);
  return take(site[0], checked_places(site[1], site[0].size(axis)), axis);
}

/// The part of x that `indices` can reach along `axis`.
Term reachable(Term x, Term indices, int64_t axis) {
  expect_rank(indices, x.rank(), x.rank(), "\"indices\"");
  return slice(x, Shape(x.rank(), 0), with_entry(indices.shape(), axis, x.size(axis)),
               Dims(x.rank(), 1));
}

Outputs lower_gather_elements(const Site& site) {
  const int64_t axis = site.axis(site[0].rank(), 0);
  const Term indices = checked_places(site[1], site[0].size(axis));
  return take_along(reachable(site[0], indices, axis), indices, axis);
}

Outputs lower_gather_nd(const Site& site) {
  const Term x = site[0];
  const Term indices = site[1];
  const int64_t batch = site.integer("batch_dims", 0);
  const int64_t end = batch + indices.size(-1).fixed();
  const int64_t last = indices.rank() - 1;
  if (batch < 0 || batch > last || end > x.rank()) {
    fail("indices ", indices.type(), " with ", batch, " batch axes do not fit ", x.type());
  }
  const Dims indexed = axis_range(batch, end);
  return emit("gather", {x, resolved_vectors(indices, pick(x.shape(), indexed))},
              {{"slice_sizes", joined(Shape(end, 1), pick(x.shape(), axis_range(end, x.rank())))},
               {"index_vector_dim", last},
               {"offset_dims", axis_range(last, last + x.rank() - end)},
               {"collapsed_slice_dims", indexed},
               {"start_index_map", indexed},
               {"operand_batching_dims", axis_range(0, batch)},
               {"start_indices_batching_dims", axis_range(0, batch)}});
}

/// The mean of each element and its updates. That of integers is exact, and rounds down.
Term scattered_mean(Term x, Term updates, const std::function<Term(Term, Term)>& add) {
  const DType dtype = is_float(x.dtype())    ? compute_dtype(x.dtype())
                      : is_signed(x.dtype()) ? DType::I64
                                             : DType::U64;
  const auto sum_of = [&](Term (*part)(Term)) {
    return add(part(cast(x, dtype)), part(cast(updates, dtype)));
  };
  const Term counts = sum_of([](Term v) { return filled(v.draft(), v.type(), 1); });
  if (is_float(dtype)) return cast(sum_of([](Term v) { return v; }) / counts, x.dtype());
  // In halves of 32 bits, whose sums do not overflow.
  const Term high = sum_of([](Term v) { return emit("shr", {v, 32}); });
  const Term low = sum_of([](Term v) { return emit("and", {v, UINT32_MAX}); });
  const Term carry = modulo(high, counts);
  return cast(
      emit("shl", {(high - carry) / counts, 32}) + (emit("shl", {carry, 32}) + low) / counts,
      x.dtype());
}

/// Scatters with the node's "reduction". `numbers` are the format's dimension numbers.
Term scatter_reducing(const Site& site, Term x, Term indices, Term updates,
                      AttributeValues numbers) {
  const auto scatter = [&](Combine combine, Term into, Term values) {
    numbers["combine"] = combine;
    return emit("scatter", {into, indices, values}, numbers);
  };
  const std::string_view how =
      site.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const bool logical = x.dtype() == DType::Bool;
  if (how == "none") return scatter(Combine::Set, x, updates);
  if (how == "max" || (how == "add" && logical)) return scatter(Combine::Max, x, updates);
  if (how == "min" || (how == "mul" && logical)) return scatter(Combine::Min, x, updates);
  if (how != "mean") return scatter(how == "add" ? Combine::Add : Combine::Mul, x, updates);

  if (logical) fail("bool has no mean");
  const auto add = [&](Term into, Term values) { return scatter(Combine::Add, into, values); };
  return scattered_mean(x, updates, add);
}

/// Places along `axis`. The indices have the axes of the updates that are not `windows`, and those
/// other than `axis` pair up with the same axes of the operand.
AttributeValues numbers_along(int64_t rank, int64_t axis, const Dims& windows) {
  const Dims index_axes = other_axes(rank, windows);
  const int64_t count = std::ssize(index_axes);
  const Dims batch_places = other_axes(count, {place_of(index_axes, axis)});
  return {{"index_vector_dim", count},
          {"update_window_dims", windows},
          {"inserted_window_dims", Dims{axis}},
          {"scatter_dims_to_operand_dims", Dims{axis}},
          {"input_batching_dims", pick(index_axes, batch_places)},
          {"scatter_indices_batching_dims", batch_places}};
}

/// What `indices` are a broadcast of, in their own rank.
Term unbroadcast(Term indices) {
  const Draft::Entry& entry = indices.draft()[indices];
  if (entry.op == nullptr || entry.op->name != "broadcast") return indices;
  const Term source = entry.operands[0];
  return reshape(source, joined(Shape(indices.rank() - source.rank(), 1), source.shape()));
}

Outputs lower_scatter_elements(const Site& site) {
  const Term x = site[0];
  const Term updates = site[2];
  const int64_t axis = site.axis(x.rank(), 0);
  const Term part = reachable(x, site[1], axis);
  expect_shape(updates, site[1].shape(), "\"updates\"");
  // Exporters expand one index per row over its features. Whole rows then move, in the same order.
  Term indices = unbroadcast(site[1]);
  Dims windows = other_axes(x.rank(), {axis});
  std::erase_if(windows, [&](int64_t i) { return indices.size(i) != 1 || updates.size(i) == 1; });
  indices = broadcast(reshape(indices, drop_axes(indices.shape(), windows)),
                      drop_axes(updates.shape(), windows));
  const Term result = scatter_reducing(site, part, resolved(indices, x.size(axis)), updates,
                                       numbers_along(x.rank(), axis, windows));
  if (part.shape() == x.shape()) return result;
  std::vector<Arg> args(x.rank() + 2, scalar(site.draft(), DType::I64, 0));
  args[0] = x;
  args[1] = result;
  return emit("dynamic_update_slice", args);
}

Outputs lower_scatter_nd(const Site& site) {
  const Term x = site[0];
  const Term indices = site[1];
  const int64_t depth = indices.size(-1).fixed();
  if (depth > x.rank()) fail("indices ", indices.type(), " do not fit ", x.type());
  const Dims indexed = axis_range(0, depth);
  const int64_t last = indices.rank() - 1;
  expect_shape(site[2], joined(drop_axes(indices.shape(), {last}), drop_axes(x.shape(), indexed)),
               "\"updates\"");
  return scatter_reducing(site, x, resolved_vectors(indices, pick(x.shape(), indexed)), site[2],
                          {{"index_vector_dim", last},
                           {"update_window_dims", axis_range(last, site[2].rank())},
                           {"inserted_window_dims", indexed},
                           {"scatter_dims_to_operand_dims", indexed}});
}

Outputs lower_tensor_scatter(const Site& site) {
  const Term cache = site[0];
  const Term update = site[1];
  const int64_t axis = site.axis(cache.rank(), -2);
  if (axis == 0) fail("\"axis\" is the batch's");
  const Size& length = update.size(axis);
  expect_shape(update, with_entry(cache.shape(), axis, min(length, cache.size(axis))),
               "the update");
  Term places = broadcast(iota(site.draft(), length), {cache.size(0), length});
  const bool circular = site.choice("mode", {"linear", "circular"}) == "circular";
  if (site.has_input(2)) {
    const Term starts = circular ? site[2] : checked(site[2], 0, cache.size(axis) - length + 1);
    places = places + reshape(starts, {cache.size(0), 1});
  }
  if (circular) places = modulo(places, like(places, cache.size(axis)));
  return scatter_reducing(site, cache, places, update,
                          numbers_along(cache.rank(), axis, other_axes(cache.rank(), {0, axis})));
}

Outputs lower_reverse_sequence(const Site& site) {
  const Term x = site[0];
  const Dims axes =
      checked_axes({site.integer("batch_axis", 1), site.integer("time_axis", 0)}, x.rank());
  expect_shape(site[1], {x.size(axes[0])}, "\"sequence_lens\"");
  const Term lengths =
      along(cast(checked(site[1], 0, x.size(axes[1]) + 1), DType::I64), axes[0], x.rank());
  const Term steps = along(iota(site.draft(), x.size(axes[1])), axes[1], x.rank());
  const Term sources = select(lt(steps, lengths), lengths - 1 - steps, steps);
  return take_along(
      x, reshape(sources, joined(Shape(x.rank() - sources.rank(), 1), sources.shape())), axes[1]);
}

}  // namespace

std::vector<OnnxOp> gather_ops() {
  return {
      {"Gather", 2, "axis", lower_gather},
      {"GatherElements", 2, "axis", lower_gather_elements},
      {"GatherND", 2, "batch_dims", lower_gather_nd},
      {"Scatter", 3, "axis", lower_scatter_elements},
      {"ScatterElements", 3, "axis reduction", lower_scatter_elements},
      {"ScatterND", 3, "reduction", lower_scatter_nd},
      {"TensorScatter", 3, "axis mode", lower_tensor_scatter},
      {"ReverseSequence", 2, "batch_axis time_axis", lower_reverse_sequence},
  };
}

}  // namespace detc::onnx
