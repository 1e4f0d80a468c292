#include <cmath>

#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

/// How one axis changes.
struct Stretch {
  int64_t from = 0;
  int64_t to = 0;
  /// The scale is over / under, which is exact where sizes give it.
  double over = 1;
  double under = 1;
  /// The region of interest, in fractions of the input.
  double first = 0;
  double last = 1;
};

struct Method {
  std::string_view mode;
  std::string_view coordinates;
  /// Empty before opset 11: up on an axis that shrinks, and otherwise down.
  std::string_view rounding;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic = 0;
  double outside = 0;
};

double source_of(int64_t place, const Stretch& s, std::string_view how) {
  const auto x = static_cast<double>(place);
  const auto from = static_cast<double>(s.from);
  const auto to = static_cast<double>(s.to);
  if (how == "asymmetric") return x * s.under / s.over;
  if (how == "align_corners") return s.to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (how == "tf_crop_and_resize") {
    const double span = (s.last - s.first) * (from - 1);
    return s.first * (from - 1) + (s.to == 1 ? span / 2 : x * span / (to - 1));
  }
  const double centre = (x + 0.5) * s.under / s.over;
  if (how == "tf_half_pixel_for_nn") return centre;
  if (how == "pytorch_half_pixel" && s.to == 1) return 0;
  return centre - 0.5 + (how == "half_pixel_symmetric" ? (from - to * s.under / s.over) / 2 : 0);
}

/// Rounds to `f32` first, so that a scale such as 1/3, which is given in `f32`, hits whole places.
double nearest(double source, std::string_view rounding) {
  constexpr double kFractionsEnd = 0x1p22;
  const double x = std::abs(source) < kFractionsEnd ? static_cast<float>(source) : source;
  if (rounding == "floor") return std::floor(x);
  if (rounding == "ceil") return std::ceil(x);
  return rounding == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
}

double weight_at(double distance, const Method& method) {
  const double d = std::abs(distance);
  const double a = method.cubic;
  if (method.mode == "linear") return std::max(1 - d, 0.0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

/// The elements that make each result, and their weights: both [taps, results].
struct Filter {
  int64_t taps = 1;
  Dims places;
  std::vector<double> weights;
};

Filter make_filter(const std::vector<double>& sources, const Stretch& s, const Method& method,
                   Draft& draft) {
  const double narrowing = method.antialias ? std::min(s.over / s.under, 1.0) : 1;
  const double reach = std::ceil((method.mode == "linear" ? 1 : 2) / narrowing);
  draft.spend(2 * reach * static_cast<double>(s.to) / 16);
  const auto taps = static_cast<int64_t>(2 * reach);
  Filter filter{taps, Dims(taps * s.to), std::vector<double>(taps * s.to)};
  for (int64_t i = 0; i < s.to; ++i) {
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const double place = std::floor(sources[i]) - reach + 1 + static_cast<double>(tap);
      const double inside = std::clamp(place, 0.0, static_cast<double>(s.from - 1));
      const bool excluded = method.exclude_outside && inside != place;
      filter.places[tap * s.to + i] = static_cast<int64_t>(inside);
      total += filter.weights[tap * s.to + i] =
          excluded ? 0 : weight_at((place - sources[i]) * narrowing, method);
    }
    for (int64_t tap = 0; total != 0 && tap < taps; ++tap) filter.weights[tap * s.to + i] /= total;
  }
  return filter;
}

Term filtered(Term x, int64_t axis, const Filter& filter) {
  constexpr int64_t kMostChained = 4;
  const Dims shape = {filter.taps, std::ssize(filter.places) / filter.taps};
  const Term places = integers(x.draft(), shape, filter.places);
  const Term weights =
      reals(x.draft(), {x.dtype(), joined(shape, Dims(x.rank() - axis - 1, 1))}, filter.weights);
  if (filter.taps > kMostChained)
    return reduce("sum", take(x, places, axis) * weights, {axis}, false);
  const auto tap = [&](int64_t i) { return take(x, element_of(places, 0, i), axis); };
  Term sum = tap(0) * element_of(weights, 0, 0);
  for (int64_t i = 1; i < filter.taps; ++i) sum = fma(tap(i), element_of(weights, 0, i), sum);
  return sum;
}

Term resized(Term x, int64_t axis, const Stretch& s, const Method& method) {
  const bool crops = method.coordinates == "tf_crop_and_resize";
  if (s.from == s.to && s.over == s.under && !(crops && (s.first != 0 || s.last != 1))) return x;
  if (s.to == 0) return slice_axis(x, axis, 0, 0);
  if (s.from == 0) fail("an empty axis cannot be stretched");
  Draft& draft = x.draft();
  draft.spend(static_cast<double>(s.to) / 16);
  const auto end = static_cast<double>(s.from - 1);
  std::vector<double> sources(s.to), outside(s.to);
  Dims places(s.to);
  const std::string_view rounding = !method.rounding.empty() ? method.rounding
                                    : s.over < s.under       ? "ceil"
                                                             : "floor";
  for (int64_t i = 0; i < s.to; ++i) {
    sources[i] = source_of(i, s, method.coordinates);
    if (!std::isfinite(sources[i])) fail("the region of interest is too large");
    outside[i] = sources[i] < 0 || sources[i] > end ? 1 : 0;
    places[i] = static_cast<int64_t>(std::clamp(nearest(sources[i], rounding), 0.0, end));
  }
  const Term y = method.mode == "nearest"
                     ? take(x, integers(draft, {s.to}, places), axis)
                     : filtered(x, axis, make_filter(sources, s, method, draft));
  if (!crops) return y;
  return select(along(reals(draft, {DType::Bool, {s.to}}, outside), axis, y.rank()), method.outside,
                y);
}

Term resize(Term given, const Dims& axes, const std::vector<Stretch>& stretches,
            const Method& method) {
  const bool blends = method.mode != "nearest";
  if (blends && !is_float(given.dtype()))
    fail("interpolating ", given.dtype(), " is not supported: runtimes round it differently");
  Term x = blends ? wide(given) : given;
  for (int64_t axis = x.rank(); axis-- > 0;) {
    if (has_axis(axes, axis)) x = resized(x, axis, stretches[place_of(axes, axis)], method);
  }
  return cast(x, given.dtype());
}

int64_t whole_size(double size) {
  if (!(size >= 0 && size <= kMaxElements)) fail("a result's size is negative or too large");
  return static_cast<int64_t>(size);
}

/// Sizes are multiplied in `f32`, as exporters and runtimes do.
std::vector<Stretch> by_scales(const Dims& sizes, const std::vector<double>& scales) {
  if (scales.size() != sizes.size())
    fail("it needs ", sizes.size(), " scales, not ", scales.size());
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!(scales[i] > 0)) fail("a scale is not positive");
    const double size = static_cast<double>(sizes[i]) * scales[i];
    stretches.push_back(
        {sizes[i], whole_size(size < 0x1p24 ? static_cast<float>(size) : size), scales[i]});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(const Dims& from, const Dims& to, std::string_view policy) {
  if (to.size() != from.size()) fail("it needs ", from.size(), " sizes, not ", to.size());
  std::vector<Stretch> stretches;
  stretches.reserve(from.size());
  for (size_t i = 0; i < from.size(); ++i) {
    const auto size = static_cast<double>(to[i]);
    stretches.push_back({from[i], whole_size(size), size, static_cast<double>(from[i])});
  }
  if (policy == "stretch" || stretches.empty()) return stretches;
  const auto [least, most] =
      std::ranges::minmax(stretches, {}, [](const Stretch& s) { return s.over / s.under; });
  const Stretch& chosen = policy == "not_larger" ? least : most;
  for (Stretch& s : stretches) {
    const double size = static_cast<double>(s.from) * chosen.over / chosen.under;
    s = {s.from, whole_size(size + 0.5), chosen.over, chosen.under};
  }
  return stretches;
}

std::vector<double> old_scales(const Site& site) {
  if (site.has("height_scale") || site.has("width_scale")) {
    return {1, 1, site.get<double>("height_scale"), site.get<double>("width_scale")};
  }
  return site.has("scales") ? site.get<std::vector<double>>("scales") : site.known_reals(1);
}

/// Upsample, and Resize of opset 10.
Outputs lower_upsample(const Site& site) {
  const Term x = site[0];
  const bool blends = site.choice("mode", {"nearest", "linear", "bilinear"}) != "nearest";
  return resize(x, axis_range(0, x.rank()), by_scales(x.shape(), old_scales(site)),
                {blends ? "linear" : "nearest", "asymmetric"});
}

Outputs lower_old_resize(const Site& site) {
  if (site.inputs().size() > 2 || site.attribute_count() > (site.has("mode") ? 1 : 0)) {
    fail("before opset 11, it takes only a tensor, scales and \"mode\"");
  }
  return lower_upsample(site);
}

Method read_method(const Site& site) {
  const Method method{
      site.choice("mode", {"nearest", "linear", "cubic"}),
      site.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      site.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      site.flag("antialias"),
      site.flag("exclude_outside"),
      site.real("cubic_coeff_a", -0.75F),
      site.real("extrapolation_value", 0)};
  if (method.antialias && method.mode == "nearest")
    fail("\"antialias\" needs a mode that interpolates");
  return method;
}

Outputs lower_resize(const Site& site) {
  if (site.opset() < 11) return lower_old_resize(site);
  const Term x = site[0];
  const Method method = read_method(site);
  const Dims axes = checked_axes(site.integers("axes", axis_range(0, x.rank())), x.rank());
  const auto is_given = [&](size_t i) { return site.has_input(i) && site[i].elements() > 0; };
  if (is_given(2) == is_given(3)) fail("it needs either scales or sizes");
  const Dims from = pick(x.shape(), axes);
  std::vector<Stretch> stretches =
      is_given(2) ? by_scales(from, site.known_reals(2))
                  : by_sizes(from, site.known_sizes(3),
                             site.choice("keep_aspect_ratio_policy",
                                         {"stretch", "not_larger", "not_smaller"}));
  if (method.coordinates == "tf_crop_and_resize") {
    const std::vector<double> region = site.known_reals(1);
    if (region.size() != 2 * axes.size()) fail("the region needs a start and an end for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches[i].first = region[i];
      stretches[i].last = region[axes.size() + i];
    }
  }
  return resize(x, axes, stretches, method);
}

}  // namespace

std::vector<OnnxOp> resize_ops() {
  return {
      {"Resize",
       4,
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
       lower_resize,
       {2, 3}},
      {"Upsample", 2, "mode scales", lower_upsample, {1}, 1, "height_scale width_scale"},
  };
}

}  // namespace detc::onnx
