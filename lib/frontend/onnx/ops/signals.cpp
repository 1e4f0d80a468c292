#include <numbers>

#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// a - b · cos(θ) + c · cos(2θ).
Term cosine_window(const Site& site, double a, double b, double c = 0) {
  const Size size = found_size(site, 0);
  const Term angles = iota(site.draft(), size, DType::F64) * kTurn /
                      (site.flag("periodic", true) ? size : size - 1);
  const Term window = a - emit("cos", {angles}) * b;
  return cast(c == 0 ? window : window + emit("cos", {angles * 2}) * c,
              site.dtype("output_datatype", DType::F32));
}

Outputs lower_hamming(const Site& site) {
  if (site.opset() < 29 && !site.has("alpha") && !site.has("beta"))
    return cosine_window(site, 25.0 / 46, 21.0 / 46);
  return cosine_window(site, site.real("alpha", 0.54F), site.real("beta", 0.46F));
}

struct Transform {
  Size length;
  /// From one side of a spectrum to a real signal.
  bool inverse = false;
  bool onesided = false;
};

/// Of x (..., points, 1 or 2), as a product with the transform's matrix, in `f64`.
Term fourier(Term given, const Transform& how) {
  constexpr std::string_view kNeeds =
      "it needs a length of at least 1, and floats with a last axis of 1 or 2";
  const Size& n = how.length;
  const int64_t reals = given.size(-1).fixed();
  if (reals < 1 || reals > 2 || !is_float(given.dtype())) fail(kNeeds);
  given.draft().require(n >= 1, kNeeds);
  const Size points = min(given.size(-2), how.inverse ? n / 2 + 1 : n);
  const Term x = cast(slice_axis(given, -2, 0, points), DType::F64);
  const Term rows = unsqueeze(iota(x.draft(), points), 1);
  const Term steps =
      emit("rem", {rows * iota(x.draft(), how.onesided && !how.inverse ? n / 2 + 1 : n), n});
  const Term angles = cast(steps, DType::F64) * (how.inverse ? kTurn : -kTurn) / n;
  // Each point but the first and the middle also stands for its mirror image.
  const Term weights =
      how.inverse ? select(eq(rows, 0) | eq(rows * 2, n), like(x, 1), 2) : like(x, 1);
  const Term cos = emit("cos", {angles}) * weights, sin = emit("sin", {angles}) * weights;
  const auto part = [&](int64_t i, Term matrix) {
    return emit("matmul", {element_of(x, -1, i), matrix});
  };
  const bool complex = reals == 2;
  std::vector<Term> parts = {complex ? part(0, cos) - part(1, sin) : part(0, cos)};
  if (!how.inverse) parts.push_back(complex ? part(0, sin) + part(1, cos) : part(0, sin));
  const Term y = stack(parts, -1);
  return cast(how.inverse ? y / n : y, given.dtype());
}

Outputs lower_dft(const Site& site) {
  const Term x = site[0];
  const int64_t axis =
      checked_axis(site.has_input(2) ? site.known_size(2).fixed()
                                     : site.integer("axis", site.opset() < 20 ? 1 : -2),
                   x.rank());
  if (axis == x.rank() - 1)
    fail("the last axis holds the complex parts, and cannot be transformed");
  Transform how{x.size(axis), site.flag("inverse"), site.flag("onesided")};
  if (how.inverse && !how.onesided) fail("the inverse is supported only with \"onesided\"");
  if (how.inverse) how.length = 2 * (how.length - 1);
  if (site.has_input(1)) how.length = found_size(site, 1);
  return move_axis(fourier(move_axis(x, axis, -2), how), -2, axis);
}

Outputs lower_stft(const Site& site) {
  expect_rank(site[0], 2, 3, "the signal");
  const Term x = site[0].rank() == 2 ? unsqueeze(site[0], 2) : site[0];
  const Size step = site.known_size(1);
  const Size length = site.has_input(3)   ? found_size(site, 3, {0, x.size(1)})
                      : site.has_input(2) ? site[2].size(0)
                                          : x.size(1);
  for (const Condition& fits : {step >= 1, length <= x.size(1)}) {
    site.draft().require(fits, "the frames do not fit the signal");
  }
  const Term starts = iota(site.draft(), (x.size(1) - length) / step + 1) * step;
  Term frames = take(wide(x), unsqueeze(starts, 1) + iota(site.draft(), length), 1);
  if (site.has_input(2)) frames = frames * reshape(wide(site[2]), {length, 1});
  return cast(fourier(frames, {length, false, site.flag("onesided", true)}), x.dtype());
}

}  // namespace

std::vector<OnnxOp> signal_ops() {
  constexpr std::string_view kWindow = "output_datatype periodic";
  return {
      {"HannWindow", 1, kWindow, [](const Site& site) { return cosine_window(site, 0.5, 0.5); }},
      {"BlackmanWindow", 1, kWindow,
       [](const Site& site) { return cosine_window(site, 0.42, 0.5, 0.08); }},
      {"HammingWindow", 1, "alpha beta output_datatype periodic", lower_hamming},
      {"DFT", 3, "axis inverse onesided", lower_dft, {2}},
      {"STFT", 4, "onesided", lower_stft, {1}},
  };
}

}  // namespace detc::onnx
