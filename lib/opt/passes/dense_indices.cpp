#include "opt/passes/dense_indices.h"

#include <map>

#include "frontend/folding/constant_folder.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "opt/rewrite/ramps.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/weights.h"

// As in attributes.h, p is a position in a gather's result or in a scatter's updates.
namespace detc {
namespace {

/// A few seconds of the interpreter's work.
constexpr int64_t kBudget = int64_t{1} << 27;

/// No quantised format has shorter blocks.
constexpr int64_t kShortestBlock = 8;

/// An axis of p that moves along an axis of the operand.
struct Motion {
  Size step;
  int64_t axis = 0;
};

/// A slice of the operand in which each p has an element of its own, and no element is left over.
struct Region {
  Shape start, stop, shape;
  Dims step;
  /// The axes of p, in the order that the slice's elements count through them.
  Dims order;
};

/// Extends the region by the operand's next axis. False if the motions leave a gap or overlap.
bool add_axis(Region& region, const Size& start, std::vector<Motion> motions, const Shape& shape) {
  std::erase_if(motions, [&](const Motion& m) { return m.step == 0 || shape[m.axis] == 1; });
  std::ranges::sort(motions, {}, [](const Motion& m) {
    return std::tuple(m.step.high(), !m.step.is_fixed(), m.axis);
  });
  const Size step = motions.empty() ? 1 : motions[0].step;
  if (!step.is_fixed() || step.fixed() < 0) return false;
  const size_t place = region.order.size();
  Size count = 1;
  for (const Motion& motion : motions) {
    if (motion.step != step * count || has_axis(region.order, motion.axis)) return false;
    region.order.insert(region.order.begin() + place, motion.axis);
    count *= shape[motion.axis];
  }
  region.start.push_back(start);
  region.stop.push_back(start + (count - 1) * step + 1);
  region.step.push_back(step.fixed());
  region.shape.push_back(count);
  return true;
}

class RegionFinder {
 public:
  /// `shape` is p's, and the node's starts begin at operand `first_start`.
  std::optional<Region> find(Value v, const Indexing& indexing, const Shape& shape,
                             size_t first_start) {
    if (product(shape) == 0) return std::nullopt;
    Region region;
    for (int64_t axis = 0; axis < v[0].rank(); ++axis) {
      Size start;
      std::vector<Motion> motions;
      if (indexing.follows[axis] >= 0) motions.push_back({1, indexing.follows[axis]});
      if (const size_t j = place_of(indexing.indexed, axis); j < indexing.indexed.size()) {
        const Value starts = v[first_start + j];
        const std::optional<Ramp>& ramp = known_ramp(starts);
        if (!ramp || ramp->first.low() < 0 ||
            maybe(ramp->most(starts.shape()) > indexing.limits[j])) {
          return std::nullopt;
        }
        start = ramp->first;
        for (size_t k = 0; k < ramp->steps.size(); ++k)
          motions.push_back({ramp->steps[k], indexing.index_axes[k]});
      }
      if (!add_axis(region, start, motions, shape) ||
          surely(region.stop.back() > v[0].shape()[axis])) {
        return std::nullopt;
      }
    }
    if (product(region.shape) != product(shape)) return std::nullopt;  // Some index repeats.
    region.order = joined(other_axes(std::ssize(shape), region.order), region.order);
    return region;
  }

  /// The length of the blocks, if a vector of starts is known to be its positions divided by one.
  std::optional<int64_t> block_of(Value starts) {
    const std::optional<Tensor> tensor = folder_.compute(starts);
    if (!tensor) return std::nullopt;
    const int64_t count = tensor->type().elements();
    int64_t block = 0;
    while (block < count && tensor->bits(block) == 0) ++block;
    if (block < kShortestBlock) return std::nullopt;
    for (int64_t i = block; i < count; ++i) {
      const int64_t wanted = i / block;
      if (number_of(tensor->bits(i), starts.dtype()) != double(wanted)) return std::nullopt;
    }
    return block;
  }

 private:
  const std::optional<Ramp>& known_ramp(Value starts) {
    if (const std::optional<Ramp>& derived = ramps_(starts)) return derived;
    const auto [entry, is_new] = computed_.try_emplace(starts.id());
    if (is_new) {
      if (const std::optional<Tensor> tensor = folder_.compute(starts))
        entry->second = ramp_of(*tensor);
    }
    return entry->second;
  }

  ConstantFolder folder_{kBudget, ConstantFolder::Results::Deferred};
  Ramps ramps_;
  std::map<NodeId, std::optional<Ramp>> computed_;
};

Value read_region(Value x, const Region& region) {
  return slice(x, region.start, region.stop, region.step);
}

/// The box around a strided region of x, with `values` in the region's places.
Value interleave(Value x, const Region& region, Value values) {
  Builder& builder = x.builder();
  const Shape zeros(x.rank(), 0);
  Dims gaps = region.step;
  for (int64_t& gap : gaps) --gap;
  const auto spaced = [&](Value dense) {
    return pad(dense, builder.splat({dense.dtype(), {}}, 0), zeros, zeros, gaps);
  };
  return elementwise(Op::Select,
                     {spaced(builder.splat({DType::Bool, region.shape}, 1)), spaced(values),
                      slice(x, region.start, region.stop, Dims(x.rank(), 1))});
}

Value write_region(Value x, const Region& region, Value values) {
  const Value box = all_equal_to(region.step, 1) ? values : interleave(x, region, values);
  if (box.shape() == x.shape()) return box;
  std::vector<Value> operands = {x, box};
  for (const Size& start : region.start) operands.push_back(x.builder().size(start));
  return x.builder().add(Op::DynamicUpdateSlice, x.type(), operands);
}

/// A gather that repeats each element along one axis, as a weight's scales are spread over it.
std::optional<Value> expand_repeats(Value v, RegionFinder& finder) {
  const auto& indexing = v.get<Indexing>();
  if (indexing.indexed.size() != 1) return std::nullopt;
  const int64_t axis = indexing.indexed[0], rank = v[0].rank();
  if (!v.type().is_fixed() || !v[0].type().is_fixed() || v.rank() != rank ||
      indexing.index_axes != Dims{axis} ||
      indexing.follows != with_entry(axis_range(0, rank), axis, -1) ||
      v[0].shape() != with_entry(v.shape(), axis, indexing.limits[0] + 1)) {
    return std::nullopt;
  }
  const std::optional<int64_t> block = finder.block_of(v[1]);
  if (!block || ceil_div(v.shape()[axis], *block) != v[0].shape()[axis]) return std::nullopt;
  return repeated(v[0], with_entry(Dims(rank, 1), axis, *block), v.shape());
}

std::optional<Value> expand_gather(Value v, RegionFinder& finder) {
  const std::optional<Region> region = finder.find(v, v.get<Indexing>(), v.shape(), 1);
  if (!region) return expand_repeats(v, finder);
  return transpose(reshape(read_region(v[0], *region), pick(v.shape(), region->order)),
                   inverse_of(region->order));
}

std::optional<Value> expand_scatter(Value v, RegionFinder& finder) {
  const auto& [indexing, combine] = v.get<ScatterAttributes>();
  const std::optional<Region> region = finder.find(v, indexing, v[1].shape(), 2);
  if (!region) return std::nullopt;
  for (size_t axis = 0; axis < region->step.size(); ++axis) {
    // The box around no elements that lie apart would have a negative size.
    if (region->step[axis] > 1 && region->shape[axis].low() < 1) return std::nullopt;
  }
  Value values = reshape(transpose(v[1], region->order), region->shape);
  if (combine != Combine::Set)
    values = elementwise(op_of(combine), {read_region(v[0], *region), values});
  return write_region(v[0], *region, values);
}

}  // namespace

Graph expand_dense_indices(const Graph& graph) {
  RegionFinder finder;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    if (v.op() == Op::Gather) return expand_gather(v, finder);
    if (v.op() == Op::Scatter) return expand_scatter(v, finder);
    return std::nullopt;
  });
}

}  // namespace detc
