#include "opt/passes/dense_indices.h"

#include <map>

#include "frontend/folding/constant_folder.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "opt/rewrite/rewrite.h"

// As in attributes.h, p is a position in a gather's result or in a scatter's updates.
namespace detc {
namespace {

/// A few seconds of the interpreter's work.
constexpr int64_t kBudget = int64_t{1} << 27;

/// A tensor whose element at position q is first + q . steps, with nothing negative in it.
struct Ramp {
  int64_t first = 0;
  int64_t last = 0;
  Dims steps;
};

std::optional<Ramp> ramp_of(const Tensor& starts) {
  const Dims& shape = starts.type().shape;
  const Dims strides = strides_of(shape);
  const int64_t count = starts.type().elements();
  const auto at = [&](int64_t i) { return index_of(starts.bits(i), starts.type().dtype); };
  Ramp ramp{at(0), at(count - 1), Dims(shape.size(), 0)};
  if (ramp.first < 0) return std::nullopt;
  // Each element must be one step above the one before it on its outermost axis that is not 0.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = strides[axis];
    for (int64_t i = stride; i < stride * shape[axis]; ++i) {
      const int64_t before = at(i - stride);
      if (before < 0 || at(i) < before) return std::nullopt;
      if (i == stride) ramp.steps[axis] = at(i) - before;
      if (at(i) - before != ramp.steps[axis]) return std::nullopt;
    }
  }
  return ramp;
}

/// An axis of p that moves along an axis of the operand.
struct Motion {
  int64_t step = 0;
  int64_t axis = 0;
  auto operator<=>(const Motion&) const = default;
};

/// A slice of the operand in which each p has an element of its own, and no element is left over.
struct Region {
  Dims start, stop, step, shape;
  /// The axes of p, in the order that the slice's elements count through them.
  Dims order;
};

/// Extends the region by the operand's next axis. False if the motions leave a gap or overlap.
bool add_axis(Region& region, int64_t start, std::vector<Motion> motions, const Dims& shape) {
  std::erase_if(motions, [&](Motion m) { return m.step == 0 || shape[m.axis] == 1; });
  std::ranges::sort(motions);
  const int64_t step = motions.empty() ? 1 : motions[0].step;
  const size_t place = region.order.size();
  int64_t count = 1;
  for (Motion motion : motions) {
    if (motion.step != step * count || has_axis(region.order, motion.axis)) return false;
    region.order.insert(region.order.begin() + place, motion.axis);
    count *= shape[motion.axis];
  }
  region.start.push_back(start);
  region.stop.push_back(start + (count - 1) * step + 1);
  region.step.push_back(step);
  region.shape.push_back(count);
  return true;
}

class RegionFinder {
 public:
  /// `shape` is p's, and the node's starts begin at operand `first_start`.
  std::optional<Region> find(Value v, const Indexing& indexing, const Dims& shape,
                             size_t first_start) {
    if (product(shape) == 0) return std::nullopt;
    Region region;
    for (int64_t axis = 0; axis < v[0].rank(); ++axis) {
      int64_t start = 0;
      std::vector<Motion> motions;
      if (indexing.follows[axis] >= 0) motions.push_back({1, indexing.follows[axis]});
      if (const size_t j = place_of(indexing.indexed, axis); j < indexing.indexed.size()) {
        const std::optional<Ramp>& ramp = known_ramp(v[first_start + j]);
        if (!ramp || ramp->last > indexing.limits[j]) return std::nullopt;
        start = ramp->first;
        for (size_t k = 0; k < ramp->steps.size(); ++k)
          motions.push_back({ramp->steps[k], indexing.index_axes[k]});
      }
      if (!add_axis(region, start, motions, shape)) return std::nullopt;
    }
    if (product(region.shape) != product(shape)) return std::nullopt;  // Some index repeats.
    region.order = joined(other_axes(std::ssize(shape), region.order), region.order);
    return region;
  }

 private:
  const std::optional<Ramp>& known_ramp(Value starts) {
    const auto [entry, is_new] = ramps_.try_emplace(starts.id());
    if (is_new) {
      if (const std::optional<Tensor> tensor = folder_.compute(starts))
        entry->second = ramp_of(*tensor);
    }
    return entry->second;
  }

  ConstantFolder folder_{kBudget, ConstantFolder::Results::Deferred};
  std::map<NodeId, std::optional<Ramp>> ramps_;
};

Value read_region(Value x, const Region& region) {
  return slice(x, region.start, region.stop, region.step);
}

/// The box around a strided region of x, with `values` in the region's places.
Value interleave(Value x, const Region& region, Value values) {
  Builder& builder = x.builder();
  const Dims zeros(x.rank(), 0);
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
  for (int64_t start : region.start) operands.push_back(x.builder().splat({DType::I64, {}}, start));
  return x.builder().add(Op::DynamicUpdateSlice, x.type(), operands);
}

std::optional<Value> expand_gather(Value v, RegionFinder& finder) {
  const std::optional<Region> region = finder.find(v, v.get<Indexing>(), v.shape(), 1);
  if (!region) return std::nullopt;
  return transpose(reshape(read_region(v[0], *region), pick(v.shape(), region->order)),
                   inverse_of(region->order));
}

std::optional<Value> expand_scatter(Value v, RegionFinder& finder) {
  const auto& [indexing, combine] = v.get<ScatterAttributes>();
  const std::optional<Region> region = finder.find(v, indexing, v[1].shape(), 2);
  if (!region) return std::nullopt;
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
