#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/ops/windows.h"

namespace detc::onnx {
namespace {

Dims read_list(const Site& site, std::string_view name, int64_t count, int64_t least) {
  Dims list = site.integers(name, Dims(count, least));
  if (std::ssize(list) != count) fail(quote(name), " needs ", count, " entries, not ", list.size());
  if (std::ranges::any_of(list, [&](int64_t entry) { return entry < least; })) {
    fail(quote(name), " has an entry below ", least);
  }
  return list;
}

/// Runtimes take both in a pool, and not in a convolution.
void expect_one_padding(const Site& site) {
  if (auto_pad(site) != "NOTSET" && !all_equal_to(site.integers("pads", Dims()), 0)) {
    fail("it has both \"auto_pad\" and \"pads\"");
  }
}

/// An odd one out goes to the end if `upper`.
void share_padding(Window& window, int64_t axis, const Size& total, bool upper) {
  const Size smaller = total / 2;
  window.low[axis] = upper ? smaller : total - smaller;
  window.high[axis] = total - window.low[axis];
}

Term with_bias(const Site& site, Term y) {
  if (!site.has_input(2)) return y;
  expect_shape(site[2], {y.size(1)}, "the bias");
  return y + along(site[2], 1, y.rank());
}

/// The padding that a transposed convolution takes off its result.
Window transposed_window(const Site& site, const Dims& extra) {
  const Shape sizes = spatial_shape(site[0]);
  Window window = read_window(site, kernel_of(site, site[0], site[1]));
  expect_one_padding(site);
  const std::string_view mode = auto_pad(site);
  if (!site.has("output_shape") && !mode.starts_with("SAME")) return window;
  Dims wanted = site.integers("output_shape", Dims());
  if (wanted.size() == sizes.size() + 2) wanted = drop_axes(wanted, {0, 1});
  if (!wanted.empty() && wanted.size() != sizes.size()) fail("\"output_shape\" has the wrong rank");
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Size full = times(sizes[axis] - 1, stride) + extra[axis] + window.extent(axis);
    const Size total = full - (wanted.empty() ? sizes[axis] * stride : wanted[axis]);
    share_padding(window, axis, max(total, 0), mode == "SAME_UPPER");
    window.high[axis] += min(total, 0);
  }
  return window;
}

/// A convolution of the input, spread out by the strides, with the mirrored kernel.
Outputs lower_conv_transpose(const Site& site) {
  const Term w = site[1];
  const Dims extra = read_list(site, "output_padding", std::ssize(spatial_shape(site[0])), 0);
  Window window = transposed_window(site, extra);
  const int64_t groups = site.integer("group", 1);
  const Size channels = evenly(site.draft(), w.size(0), groups,
                               cat(groups, " groups do not divide ", w.size(0), " channels"));
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    window.low[axis] = window.extent(axis) - 1 - window.low[axis];
    window.high[axis] = window.extent(axis) - 1 - window.high[axis] + extra[axis];
  }
  const Term grouped = reshape(reverse(w, axis_range(2, w.rank())),
                               {groups, channels, w.size(1), product(window.kernel)});
  const Term kernel = reshape(transpose(grouped, {0, 2, 1, 3}),
                              joined<Shape>({times(groups, w.size(1)), channels}, window.kernel));
  return with_bias(site, emit("conv", {site[0], kernel},
                              {{"padding", window.padding()},
                               {"dilation", window.dilations},
                               {"input_dilation", window.strides},
                               {"groups", groups}}));
}

Outputs lower_causal_conv(const Site& site) {
  const Term x = site[0];
  expect_rank(x, 3, 3, "the input");
  expect_shape(site[1], {x.size(1), 1, site[1].size(-1)}, "the kernel");
  const int64_t dilation = site.integer("dilation", 1);
  const Shape shape = with_entry(x.shape(), 2, times(site[1].size(2) - 1, dilation));
  const Term past = site.has_input(3) ? site[3] : filled(site.draft(), {x.dtype(), shape}, 0);
  expect_shape(past, shape, "the state");
  const Term whole = concat({past, x}, 2);
  Term y = with_bias(
      site, emit("conv", {whole, site[1]}, {{"dilation", Dims{dilation}}, {"groups", x.size(1)}}));
  if (site.choice("activation", {"none", "silu", "swish"}) != "none") y = emit("silu", {y});
  return std::vector{y, slice_axis(whole, 2, x.size(2), whole.size(2))};
}

/// Spreads each element of the blocks over the image, and adds them in the kernel's order.
Outputs lower_col2im(const Site& site) {
  const Term x = wide(site[0]);
  expect_rank(x, 3, 3, "the input");
  const Shape image = found_sizes(site, 1);
  const Window window = read_window(site, site.known_sizes(2));
  if (std::ssize(image) != window.rank()) fail("the image and the blocks differ in rank");
  const Shape places = window.places(site.draft(), image);
  const int64_t count = product(window.kernel).fixed();
  const Term blocks = reshape(x, joined<Shape>({x.size(0), x.size(1) / count, count}, places));
  std::optional<Term> sum;
  int64_t element = 0;
  for (const Dims& offset : window.offsets(site.draft())) {
    Shape low = {0, 0}, high = {0, 0};
    Dims gaps = {0, 0};
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      low.push_back(offset[axis] - window.low[axis]);
      high.push_back(image[axis] - low.back() - (places[axis] - 1) * window.strides[axis] - 1);
      gaps.push_back(window.strides[axis] - 1);
    }
    const Term spread = emit("pad", {element_of(blocks, 2, element++), 0},
                             {{"low", low}, {"high", high}, {"interior", gaps}});
    sum = sum ? *sum + spread : spread;
  }
  return cast(*sum, site[0].dtype());
}

}  // namespace

Shape Window::places(Draft& draft, const Shape& sizes) const {
  Shape counts(rank());
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const Size room = sizes[axis] + low[axis] + high[axis] - extent(axis);
    draft.require(room >= 0, "the kernel is larger than the padded input");
    counts[axis] = room / strides[axis] + 1;
  }
  return counts;
}

Shape Window::padding() const {
  Shape pairs;
  for (int64_t axis = 0; axis < rank(); ++axis) pairs.insert(pairs.end(), {low[axis], high[axis]});
  return pairs;
}

std::vector<Dims> Window::offsets(Draft& draft) const {
  const Dims sizes = kernel.fixed();
  draft.spend(static_cast<double>(product(sizes)));
  const Dims steps = strides_of(sizes);
  std::vector<Dims> all(product(sizes), Dims(rank()));
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    for (int64_t axis = 0; axis < rank(); ++axis) {
      all[i][axis] = times(i / steps[axis] % sizes[axis], dilations[axis]).fixed();
    }
  }
  return all;
}

Shape spatial_shape(Term x) {
  expect_rank(x, 3, kMaxRank, "a tensor of (N, C, spatial...)");
  return drop_axes(x.shape(), {0, 1});
}

Shape kernel_of(const Site& site, Term x, Term w) {
  expect_rank(w, x.rank(), x.rank(), "the kernel");
  Shape kernel = spatial_shape(w);
  if (site.has("kernel_shape")) {
    require_equal(site.draft(), site.integers("kernel_shape"), kernel,
                  cat("\"kernel_shape\" is not that of ", w.type()));
  }
  return kernel;
}

Window read_window(const Site& site, const Shape& kernel) {
  check_shape(kernel);
  for (const Size& size : kernel) site.draft().require(size >= 1, "the kernel is empty");
  const int64_t rank = std::ssize(kernel);
  const Dims pads = read_list(site, "pads", 2 * rank, 0);
  return {kernel, read_list(site, "strides", rank, 1), read_list(site, "dilations", rank, 1),
          pick(pads, axis_range(0, rank)), pick(pads, axis_range(rank, 2 * rank))};
}

std::string_view auto_pad(const Site& site) {
  if (site.has("auto_pad") && site.get<std::string>("auto_pad").empty()) return "NOTSET";
  return site.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window read_sliding_window(const Site& site, const Shape& kernel, const Shape& sizes) {
  if (kernel.size() != sizes.size())
    fail("the kernel needs ", sizes.size(), " axes, not ", kernel.size());
  Window window = read_window(site, kernel);
  const std::string_view mode = auto_pad(site);
  if (mode == "VALID") window.low = window.high = Shape(sizes.size(), 0);
  for (int64_t axis = 0; mode.starts_with("SAME") && axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Size reach = (ceil_div(sizes[axis], stride) - 1) * stride + window.extent(axis);
    share_padding(window, axis, max(reach - sizes[axis], 0), mode == "SAME_UPPER");
  }
  return window;
}

Term convolve(const Site& site, Term x, Term w) {
  expect_one_padding(site);
  const Window window = read_sliding_window(site, kernel_of(site, x, w), spatial_shape(x));
  AttributeValues attributes = {{"groups", site.integer("group", 1)}};
  if (!all_equal_to(window.strides, 1)) attributes["strides"] = window.strides;
  if (!all_equal_to(window.dilations, 1)) attributes["dilation"] = window.dilations;
  if (!all_equal_to(window.padding(), 0)) attributes["padding"] = window.padding();
  return emit("conv", {x, w}, attributes);
}

std::vector<OnnxOp> convolution_ops() {
  return {
      {"Conv", 3, "auto_pad dilations group kernel_shape pads strides",
       [](const Site& site) { return with_bias(site, convolve(site, site[0], site[1])); }},
      {"ConvTranspose", 3,
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       lower_conv_transpose},
      {"CausalConvWithState", 4, "activation dilation", lower_causal_conv},
      {"Col2Im", 3, "dilations pads strides", lower_col2im, {2}},
  };
}

}  // namespace detc::onnx
