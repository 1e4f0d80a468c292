#include "opt/rewrite/slices.h"

namespace detc {
namespace {

/// Where a slice of this shape ends.
Shape stop_of(const Shape& start, const Shape& shape, const Dims& step) {
  Shape stop = start;
  for (size_t axis = 0; axis < stop.size(); ++axis)
    stop[axis] += (shape[axis] - 1) * step[axis] + 1;
  return stop;
}

}  // namespace

std::optional<Value> merge_slices(Value outer, Value inner) {
  auto [start, step] = inner.get<SliceAttributes>();
  const auto& within = outer.get<SliceAttributes>();
  for (int64_t axis = 0; axis < outer.rank(); ++axis) {
    start[axis] += within.start[axis] * step[axis];
    step[axis] *= within.step[axis];
  }
  const Shape stop = stop_of(start, outer.shape(), step);
  for (int64_t axis = 0; axis < outer.rank(); ++axis) {
    if (surely(stop[axis] > inner[0].shape()[axis])) return std::nullopt;
  }
  return slice(inner[0], start, stop, step);
}

std::optional<Value> slice_of_one_part(Value v) {
  constexpr size_t kPartsSearched = 1024;  // Keeps many slices of one long concat linear.
  if (v.op() != Op::Slice || v[0].op() != Op::Concat) return std::nullopt;
  const int64_t axis = v[0].get<AxisAttributes>().axis;
  auto [start, step] = v.get<SliceAttributes>();
  size_t part = 0;
  for (; surely(start[axis] >= v[0][part].shape()[axis]); ++part) {
    if (part == kPartsSearched || part + 1 == v[0].node().operands.size()) return std::nullopt;
    start[axis] -= v[0][part].shape()[axis];
  }
  const Shape stop = stop_of(start, v.shape(), step);
  if (maybe(stop[axis] > v[0][part].shape()[axis])) return std::nullopt;
  return slice(v[0][part], start, stop, step);
}

}  // namespace detc
