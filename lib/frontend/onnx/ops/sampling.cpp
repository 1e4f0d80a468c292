#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/ops/windows.h"

namespace detc::onnx {
namespace {

/// One of the neighbours of each sample, on one axis.
struct Tap {
  Term place;
  /// Absent if it is the only tap.
  std::optional<Term> weight;
};

std::vector<Tap> taps_around(Term coordinate, std::string_view mode) {
  constexpr double kFarthest = 0x1p41;  // Outside any tensor, with room to add to it.
  constexpr double kCubic = -0.75;
  const Term x = clamp(coordinate, -kFarthest, kFarthest);
  if (mode == "nearest") return {{cast(round(x), DType::I64)}};
  const Term below = emit("floor", {x});
  const Term place = cast(below, DType::I64);
  const Term t = x - below;
  if (mode.ends_with("linear")) return {{place, 1 - t}, {place + 1, t}};
  const auto inner = [](Term d) { return fma(fma(d, kCubic + 2, -(kCubic + 3)), d * d, 1); };
  const auto outer = [](Term d, Term rest) { return d * kCubic * (rest * rest); };
  const Term u = 1 - t;
  return {
      {place - 1, outer(t, u)}, {place, inner(t)}, {place + 1, inner(u)}, {place + 2, outer(u, t)}};
}

/// Reads an image (N, C, spatial...) between its elements.
class Sampler {
 public:
  /// `outside` is one of GridSample's padding modes.
  Sampler(Term image, std::string_view mode, std::string_view outside, bool align_corners = false)
      : sizes_(spatial_shape(image)),
        image_(flatten_from(image, 2)),
        mode_(mode),
        outside_(outside),
        align_corners_(align_corners) {}

  /// For coordinates (N, 1, samples) on each spatial axis, the samples (N, C, samples).
  Term operator()(const std::vector<Term>& coordinates) {
    for (Term coordinate : coordinates) taps_.push_back(taps_around(coordinate, mode_));
    return blend(0, scalar(image_.draft(), DType::I64, 0));
  }

 private:
  /// Over the axes from `axis` on, where those before it lead to the element `start`.
  Term blend(size_t axis, Term start) const {
    if (axis == sizes_.size()) return take_along(image_, start, 2);
    const Size& size = sizes_[axis];
    std::optional<Term> sum;
    for (const Tap& tap : taps_[axis]) {
      const Term inside = outside_ == "reflection" ? mirrored(tap.place, size, !align_corners_)
                                                   : clamp(tap.place, 0, size - 1);
      Term value = blend(axis + 1, axis == 0 ? inside : start * size + inside);
      if (outside_ == "zeros") value = select(eq(inside, tap.place), value, 0);
      sum = sum ? fma(value, *tap.weight, *sum) : tap.weight ? value * *tap.weight : value;
    }
    return *sum;
  }

  Shape sizes_;
  Term image_;
  std::string_view mode_;
  std::string_view outside_;
  bool align_corners_;
  std::vector<std::vector<Tap>> taps_;
};

Outputs lower_grid_sample(const Site& site) {
  const Shape sizes = spatial_shape(site[0]);
  const int64_t rank = std::ssize(sizes);
  const std::string_view mode =
      site.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const Term x = mode == "nearest" ? site[0] : wide(site[0]);
  const Term grid =
      is_float(x.dtype()) && mode != "nearest" ? cast(site[1], x.dtype()) : wide(site[1]);
  expect_rank(grid, x.rank(), x.rank(), "the grid");
  const Shape places = drop_axes(grid.shape(), {0, rank + 1});
  expect_shape(grid, joined(joined<Shape>({x.size(0)}, places), {rank}), "the grid");
  const bool aligned = site.flag("align_corners");
  std::vector<Term> coordinates;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term shifted =
        reshape(element_of(grid, -1, rank - 1 - axis), {x.size(0), 1, product(places)}) + 1;
    coordinates.push_back(aligned ? shifted * 0.5 * (sizes[axis] - 1)
                                  : (shifted * sizes[axis] - 1) * 0.5);
  }
  Sampler sample(x, mode, site.choice("padding_mode", {"zeros", "border", "reflection"}), aligned);
  return cast(reshape(sample(coordinates), joined<Shape>({x.size(0), x.size(1)}, places)),
              site[0].dtype());
}

Outputs lower_affine_grid(const Site& site) {
  const Term theta = cast(site[0], DType::F64);
  const Shape shape = found_sizes(site, 1);
  if (shape.size() != 4 && shape.size() != 5) fail("the size needs 4 or 5 entries");
  const int64_t rank = std::ssize(shape) - 2;
  expect_shape(theta, {shape[0], rank, rank + 1}, "theta");
  const auto column = [&](int64_t i) {
    return reshape(element_of(theta, 2, i),
                   joined(with_entry(Shape(rank + 1, 1), 0, shape[0]), {rank}));
  };
  Term grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size& size = shape[axis + 2];
    const Term twice = iota(site.draft(), size, DType::F64) * 2;
    const Term places =
        site.flag("align_corners") ? twice / max(size - 1, 1) - 1 : (twice + 1) / size - 1;
    grid = fma(along(places, axis, rank + 1), column(rank - 1 - axis), grid);
  }
  return cast(grid, site[0].dtype());
}

Outputs lower_roi_align(const Site& site) {
  const int64_t samples = site.integer("sampling_ratio", 0);
  if (samples < 1)
    fail(
        "data-dependent shape: with no \"sampling_ratio\", each region's size sets its number of "
        "samples");
  site.choice("mode", {"avg"});
  const bool centred = (site.opset() >= 16 || site.has("coordinate_transformation_mode")) &&
                       site.choice("coordinate_transformation_mode",
                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  expect_rank(site[0], 4, 4, "X");
  const Size& count = site[1].size(0);
  expect_shape(site[1], {count, 4}, "\"rois\"");
  expect_shape(site[2], {count}, "\"batch_indices\"");
  const Term x = take(wide(site[0]), checked(site[2], 0, site[0].size(0)), 0);
  const Term corners = wide(site[1]) * site.real("spatial_scale", 1) - (centred ? 0.5 : 0);
  const Dims bins = {site.integer("output_height", 1), site.integer("output_width", 1)};
  const Shape points = {count, 1, times(bins[0], samples), times(bins[1], samples)};
  std::vector<Term> coordinates, near;
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Term start = along(element_of(corners, 1, 1 - axis), 0, 4);
    const Term length = along(element_of(corners, 1, 3 - axis), 0, 4) - start;
    const Term places = along(iota(site.draft(), points[axis + 2], x.dtype()) + 0.5, axis, 2);
    const Term at = fma(places, (centred ? length : maximum(length, 1)) / points[axis + 2], start);
    coordinates.push_back(flatten_from(broadcast(at, points), 2));
    near.push_back(ge(coordinates.back(), -1) & le(coordinates.back(), x.size(axis + 2)));
  }
  const Term values = select(near[0] & near[1], Sampler(x, "linear", "border")(coordinates), 0);
  return cast(
      reduce("mean", reshape(values, {count, x.size(1), bins[0], samples, bins[1], samples}),
             {3, 5}, false),
      site[0].dtype());
}

/// Samples a patch for each result, and convolves the patches with a kernel of one element.
Outputs lower_deform_conv(const Site& site) {
  const Term x = wide(site[0]);
  const Term w = wide(site[1]);
  const Shape sizes = spatial_shape(x);
  const Window window = read_sliding_window(site, kernel_of(site, x, w), sizes);
  const int64_t rank = window.rank(), groups = site.integer("offset_group", 1);
  const Size taps = product(window.kernel);
  const Size channels =
      evenly(site.draft(), x.size(1), groups, "\"offset_group\" does not divide the channels");
  const Shape places = window.places(site.draft(), sizes);
  const Size images = x.size(0) * groups;
  expect_shape(site[2], joined<Shape>({x.size(0), times(times(groups, taps), rank)}, places),
               "the offset");
  const Term offsets = reshape(wide(site[2]), {images, taps, rank, product(places)});
  const auto spaced = [&](const Shape& shape, int64_t axis, int64_t step) {
    return flatten_from(broadcast(along(iota(site.draft(), shape[axis]) * step, axis, rank), shape),
                        0);
  };
  std::vector<Term> coordinates;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term whole = unsqueeze(spaced(window.kernel, axis, window.dilations[axis]), 1) +
                       spaced(places, axis, window.strides[axis]);
    const Term at = cast(whole - window.low[axis], x.dtype()) + element_of(offsets, 2, axis);
    coordinates.push_back(unsqueeze(flatten_from(at, 1), 1));
  }
  Term patches =
      Sampler(reshape(x, joined<Shape>({images, channels}, sizes)), "linear", "zeros")(coordinates);
  if (site.has_input(4)) patches = patches * reshape(wide(site[4]), coordinates[0].shape());
  const Term y = emit("conv",
                      {reshape(patches, {x.size(0), times(x.size(1), taps), product(places)}),
                       unsqueeze(flatten_from(w, 1), 2)},
                      {{"groups", site.integer("group", 1)}});
  const Term biased = site.has_input(3) ? y + reshape(wide(site[3]), {y.size(1), 1}) : y;
  return cast(reshape(biased, joined<Shape>({y.size(0), y.size(1)}, places)), site[0].dtype());
}

}  // namespace

std::vector<OnnxOp> sampling_ops() {
  return {
      {"GridSample", 2, "align_corners mode padding_mode", lower_grid_sample},
      {"AffineGrid", 2, "align_corners", lower_affine_grid},
      {"RoiAlign", 3,
       "coordinate_transformation_mode mode output_height output_width sampling_ratio "
       "spatial_scale",
       lower_roi_align},
      {"DeformConv", 5, "dilations group kernel_shape offset_group pads strides",
       lower_deform_conv},
  };
}

}  // namespace detc::onnx
