#include "frontend/onnx/ops/pools.h"

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/ops/windows.h"

namespace detc::onnx {
namespace {

struct Pool {
  /// Its padding at the end includes `overhang`.
  Window window;
  /// What "ceil_mode" adds, so that the last window fits.
  Shape overhang;
};

Pool read_pool(const Site& site, Term x) {
  const Shape sizes = spatial_shape(x);
  Window window = read_sliding_window(site, site.integers("kernel_shape"), sizes);
  Shape overhang(sizes.size(), 0);
  const bool explicit_pads = auto_pad(site) == "NOTSET";
  for (int64_t axis = 0; site.flag("ceil_mode") && explicit_pads && axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Size room = sizes[axis] + window.low[axis] + window.high[axis] - window.extent(axis);
    const Size last_start = round_up(max(room, 0), stride);
    // No window may start in the padding at the end.
    const Size adds = min((room > -stride).indicator(),
                          (last_start < sizes[axis] + window.low[axis]).indicator());
    overhang[axis] = adds * (last_start - room);
    window.high[axis] += overhang[axis];
  }
  return {window, overhang};
}

/// The window slides along the last axes of x.
Term pooled(Term x, Combine combine, const Window& window) {
  const int64_t leading = x.rank() - window.rank();
  const Dims ones(leading, 1);
  AttributeValues attributes = {{"combine", combine},
                                {"window", joined<Shape>(ones, window.kernel)},
                                {"strides", joined(ones, window.strides)}};
  if (!all_equal_to(window.dilations, 1)) attributes["dilation"] = joined(ones, window.dilations);
  if (!all_equal_to(window.padding(), 0))
    attributes["padding"] = joined(Shape(2 * leading, 0), window.padding());
  return emit("reduce_window", {x}, attributes);
}

/// Each element's place in x, with the spatial axes in either order.
Term flat_places(Term x, bool column_major) {
  const Term places = iota(x.draft(), x.elements());
  if (!column_major) return reshape(places, x.shape());
  Dims perm = axis_range(0, x.rank());
  std::reverse(perm.begin() + 2, perm.end());
  return transpose(reshape(places, pick(x.shape(), perm)), perm);
}

/// The place of the first element of each window that equals its maximum.
Term places_of_maxima(const Site& site, const Window& window, Term maxima) {
  const Shape low = joined<Shape>({0, 0}, window.low);
  const Shape high = joined<Shape>({0, 0}, window.high);
  const Dims strides = joined({1, 1}, window.strides);
  const Term values = pad(site[0], 0, low, high);
  const Term places = pad(flat_places(site[0], site.flag("storage_order")), -1, low, high);
  Term best = filled(site.draft(), {DType::I64, maxima.shape()}, -1);
  if (maxima.elements() == 0) return best;
  for (const Dims& offset : window.offsets(site.draft())) {
    const Shape start = joined({0, 0}, offset);
    Shape stop = start;
    for (int64_t axis = 0; axis < maxima.rank(); ++axis)
      stop[axis] += (maxima.size(axis) - 1) * strides[axis] + 1;
    const Term value = slice(values, start, stop, strides);
    best = select(lt(best, 0) & (eq(value, maxima) | ne(value, value)),
                  slice(places, start, stop, strides), best);
  }
  return best;
}

Outputs lower_max_pool(const Site& site) {
  const Window window = read_pool(site, site[0]).window;
  const Term maxima = pooled(site[0], Combine::Max, window);
  if (!site.wants(1)) return maxima;
  return std::vector{maxima, places_of_maxima(site, window, maxima)};
}

Term p_norm(const Site& site, const std::function<Term(Term)>& sum) {
  const Term x = wide(site[0]);
  const int64_t p = site.integer("p", 2);
  if (p < 1) fail("\"p\" must be at least 1, not ", p);
  if (p <= 2) return cast(p == 1 ? sum(abs(x)) : sqrt(sum(x * x)), site[0].dtype());
  return cast(emit("pow", {sum(emit("pow", {abs(x), p})), 1.0 / static_cast<double>(p)}),
              site[0].dtype());
}

Outputs lower_lp_pool(const Site& site) {
  return p_norm(site, [&](Term x) { return pooled(x, Combine::Add, read_pool(site, x).window); });
}

Term globally(std::string_view op, Term x) {
  expect_rank(x, 2, kMaxRank, "the input");
  return reduce(op, x, axis_range(2, x.rank()), true);
}

Outputs lower_max_unpool(const Site& site) {
  const Term x = site[0];
  const Window window = read_sliding_window(site, site.integers("kernel_shape"), spatial_shape(x));
  expect_shape(site[1], x.shape(), "\"I\"");
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = times(shape[axis + 2] - 1, window.strides[axis]) + window.kernel[axis] -
                      window.low[axis] - window.high[axis];
  }
  if (site.has_input(2)) {
    require_equal(site.draft(), site.known_sizes(2), shape,
                  cat("an output shape other than [", join(shape),
                      "] is not supported: runtimes differ on what the indices mean then"));
  }
  const Term zeros = flatten_from(filled(site.draft(), {x.dtype(), shape}, 0), 0);
  return reshape(emit("scatter", {zeros, checked(site[1], 0, zeros.elements()), x},
                      {{"combine", Combine::Set},
                       {"index_vector_dim", x.rank()},
                       {"inserted_window_dims", Dims{0}},
                       {"scatter_dims_to_operand_dims", Dims{0}}}),
                 shape);
}

}  // namespace

Term max_pool(const Site& site, Term x) {
  return pooled(x, Combine::Max, read_pool(site, x).window);
}

Term average_pool(const Site& site, Term x) {
  auto [window, overhang] = read_pool(site, x);
  const Term sums = pooled(wide(x), Combine::Add, window);
  Shape counted = spatial_shape(x);
  for (int64_t axis = 0; site.flag("count_include_pad") && axis < window.rank(); ++axis) {
    if (window.dilations[axis] > 1) {
      site.draft().require(
          overhang[axis] <= 0,
          "counting the padding of a dilated window that overhangs is not supported: ONNX's tests "
          "and its runtimes differ on it");
    }
    counted[axis] += window.low[axis] + window.high[axis] - overhang[axis];
    window.low[axis] = 0;
    window.high[axis] = overhang[axis];
  }
  const Term counts =
      all_equal_to(window.padding(), 0)
          ? like(sums, product(window.kernel))
          : pooled(filled(site.draft(), {sums.dtype(), counted}, 1), Combine::Add, window);
  return cast(sums / counts, x.dtype());
}

std::vector<OnnxOp> pooling_ops() {
  return {
      {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       lower_max_pool},
      {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       [](const Site& site) { return average_pool(site, site[0]); }},
      {"LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", lower_lp_pool},
      {"GlobalMaxPool", 1, "", [](const Site& site) { return globally("reduce_max", site[0]); }},
      {"GlobalAveragePool", 1, "", [](const Site& site) { return globally("mean", site[0]); }},
      {"GlobalLpPool", 1, "p",
       [](const Site& site) { return p_norm(site, [](Term x) { return globally("sum", x); }); }},
      {"MaxUnpool", 3, "kernel_shape pads strides", lower_max_unpool, {2}},
  };
}

}  // namespace detc::onnx
