#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"

// The ops whose results have a size that depends on data.
namespace detc::onnx {
namespace {

/// The row-major places of the elements of a constant that are not zero.
Dims places_of_nonzeros(const Site& site, Term constant) {
  const int64_t count = constant.elements().fixed();
  site.draft().spend(static_cast<double>(count) / 64);
  const Tensor flags = site.known(cast(constant, DType::Bool), "the condition");
  Dims places;
  for (int64_t i = 0; i < count; ++i) {
    if (flags.bits(i) != 0) places.push_back(i);
  }
  return places;
}

/// A `--bound` may lower the size of the result, and is known only after the walk. Until then the
/// natural one must not make later tensors too large.
AttributeValues bounded(const Site& site, AttributeValues attributes) {
  if (site.wants(0)) attributes["label"] = site.output_name(0);
  if (!site.draft().bounds().empty()) attributes["max"] = open_bound();
  return attributes;
}

// Of a constant, the result is a constant too, which later nodes may use as a shape.
Outputs lower_non_zero(const Site& site) {
  if (!site.draft().is_constant(site[0]))
    return emit("nonzero", {site[0]}, bounded(site, {{"dtype", DType::I64}}));
  const Dims shape = site[0].shape().fixed();
  const Dims places = places_of_nonzeros(site, site[0]);
  const Dims strides = strides_of(shape);
  Dims positions;
  positions.reserve(shape.size() * places.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t place : places) positions.push_back(place / strides[axis] % shape[axis]);
  }
  return integers(site.draft(), {std::ssize(shape), std::ssize(places)}, positions);
}

// The condition and the axis may differ in length, and the shorter one counts.
Outputs lower_compress(const Site& site) {
  const Term x = site.has("axis") ? site[0] : flatten_from(site[0], 0);
  const int64_t axis = site.axis(x.rank(), 0);
  const Size& size = x.size(axis);
  const Term condition = flatten_from(site[1], 0);
  if (site.draft().is_constant(condition)) {
    Dims places = places_of_nonzeros(site, condition);
    std::erase_if(places, [&](int64_t place) { return surely(place >= size); });
    if (places.empty() || surely(places.back() < size)) {
      return take(x, integers(site.draft(), {std::ssize(places)}, places), axis);
    }
  }
  const Size length = min(size, condition.size(0));
  return emit(
      "compress",
      {slice_axis(x, axis, 0, length), cast(slice_axis(condition, 0, 0, length), DType::Bool)},
      bounded(site, {{"axis", axis}}));
}

Outputs lower_unique(const Site& site) {
  AttributeValues attributes{{"sorted", site.flag("sorted", true)}, {"dtype", DType::I64}};
  if (site.has("axis")) attributes["axis"] = site.axis(site[0].rank());
  return site.draft().add("unique", {site[0]}, bounded(site, attributes));
}

Outputs lower_non_max_suppression(const Site& site) {
  Draft& draft = site.draft();
  const int64_t centered = site.integer("center_point_box", 0);
  if (centered != 0 && centered != 1) fail("\"center_point_box\" is ", centered, ", not 0 or 1");
  Term limit = site.has_input(2) ? simplified(site[2]) : scalar(draft, DType::I64, 0);
  // The result's bound follows from the limit only if that is a plain constant or size.
  if (limit.elements() == 1) {
    if (const std::optional<Tensor> known = draft.peek(limit)) limit = draft.constant(*known);
  }
  std::vector<Term> operands{site[0], site[1], limit,
                             site.has_input(3) ? site[3] : like(site[0], 0)};
  if (site.has_input(4)) operands.push_back(site[4]);
  return draft.add("non_max_suppression", operands,
                   bounded(site, {{"centered", centered == 1}, {"dtype", DType::I64}}));
}

}  // namespace

std::vector<OnnxOp> selection_ops() {
  return {
      {"NonZero", 1, "", lower_non_zero},
      {"Compress", 2, "axis", lower_compress},
      {"Unique", 1, "axis sorted", lower_unique},
      {"NonMaxSuppression", 5, "center_point_box", lower_non_max_suppression},
  };
}

}  // namespace detc::onnx
