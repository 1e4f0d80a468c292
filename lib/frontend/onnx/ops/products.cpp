#include <cctype>

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

Outputs lower_gemm(const Site& site) {
  const Term a = site[0];
  const Term b = site[1];
  expect_rank(a, 1, kMaxRank, "A");
  expect_rank(b, 2, 2, "B");
  const int64_t inner = a.rank() - (site.flag("transA") && a.rank() > 1 ? 2 : 1);
  const double alpha = site.real("alpha", 1);
  const double beta = site.real("beta", 1);
  const bool adds = site.has_input(2) && beta != 0;
  AttributeValues numbers = {{"lhs_contracting", Dims{inner}},
                             {"rhs_contracting", Dims{site.flag("transB") ? 1 : 0}}};
  if (is_half(a.dtype()) && (adds || alpha != 1)) numbers["dtype"] = DType::F32;
  Term y = emit("dot", {a, b}, numbers);
  if (alpha != 1) y = y * alpha;
  if (adds) {
    const Term c = beta == 1 ? wide(site[2]) : wide(site[2]) * beta;
    const Term sum = y + c;
    expect_shape(sum, y.shape(), "the sum with C");
    y = sum;
  }
  return cast(y, a.dtype());
}

/// Every row meets every group's matrix, and the chosen results are taken.
Outputs lower_grouped_matmul(const Site& site) {
  const Term x = site[0];
  expect_rank(x, 2, 2, "the input");
  expect_rank(site[1], 3, 3, "\"weights\"");
  expect_shape(site[2], {x.size(0), site[2].size(-1)}, "\"group_indices\"");
  Term y = emit("dot", {x, site[1]},
                {{"lhs_contracting", Dims{1}},
                 {"rhs_contracting", Dims{site.flag("transB") ? 2 : 1}},
                 {"dtype", compute_dtype(x.dtype())}});
  if (site.has_input(3)) {
    expect_shape(site[3], {y.size(1), y.size(2)}, "the bias");
    y = y + wide(site[3]);
  }
  return cast(take_along(y, unsqueeze(checked(site[2], 0, y.size(1)), 2), 1), x.dtype());
}

/// A tensor with a label on each axis: a letter's code, or -1, -2, ... from the end of an ellipsis.
struct Factor {
  Term term;
  Dims labels;

  int64_t axis_of(int64_t label) const { return place_of(labels, label); }
  Dims axes_of(Dims wanted) const {
    for (int64_t& label : wanted) label = axis_of(label);
    return wanted;
  }
};

constexpr std::string_view kEllipsis = "...";

Dims read_labels(std::string_view text, int64_t ellipsis_rank) {
  Dims labels;
  const size_t dots = text.find(kEllipsis);
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      labels = joined(labels, axis_range(-ellipsis_rank, 0));
      i += kEllipsis.size() - 1;
    } else if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) {
      labels.push_back(text[i]);
    } else {
      fail("the equation has the unexpected text ", quote(text.substr(i, 1)));
    }
  }
  return labels;
}

/// Takes the diagonal wherever a label repeats.
Factor without_repeats(Factor factor) {
  for (int64_t second = factor.term.rank() - 1; second > 0; --second) {
    const int64_t first = factor.axis_of(factor.labels[second]);
    if (first == second) continue;
    const Size size = factor.term.size(first);
    factor.term.draft().require(same_size(factor.term.size(second), size),
                                "a repeated label names axes of different sizes");
    const Dims perm = joined(other_axes(factor.term.rank(), {first, second}), {first, second});
    const Term square = flatten_from(transpose(factor.term, perm), factor.term.rank() - 2);
    // A slice's step cannot be a range.
    const Term diagonal = size.is_fixed()
                              ? slice_axis(square, -1, 0, size * size, size.fixed() + 1)
                              : take(square, iota(square.draft(), size) * (size + 1), -1);
    factor = {move_axis(diagonal, -1, first), drop_axes(factor.labels, {second})};
  }
  return factor;
}

Factor read_factor(std::string_view text, Term x) {
  const int64_t spare = x.rank() - std::ssize(text) + std::ssize(kEllipsis);
  const Dims labels = read_labels(text, std::max<int64_t>(spare, 0));
  if (std::ssize(labels) != x.rank()) fail("the labels ", quote(text), " do not fit ", x.type());
  return without_repeats({x, labels});
}

/// Sums over the labels that are not `needed`.
Factor summed(const Factor& factor, const Dims& needed) {
  Dims axes = axis_range(0, factor.term.rank());
  std::erase_if(axes, [&](int64_t axis) { return has_axis(needed, factor.labels[axis]); });
  return {reduce("sum", factor.term, axes, false), drop_axes(factor.labels, axes)};
}

/// Stretches the axes of size 1 that have another size in `other`.
Term matched(const Factor& factor, const Factor& other) {
  Shape shape = factor.term.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t label = factor.labels[axis];
    if (shape[axis] == 1 && has_axis(other.labels, label))
      shape[axis] = other.term.size(other.axis_of(label));
  }
  return broadcast(factor.term, shape);
}

Factor multiplied(Factor a, Factor b, const Dims& needed) {
  a = summed(a, joined(needed, b.labels));
  b = summed(b, joined(needed, a.labels));
  Dims batch, inner;
  for (int64_t label : a.labels) {
    if (has_axis(b.labels, label)) (has_axis(needed, label) ? batch : inner).push_back(label);
  }
  const Dims shared = joined(batch, inner);
  const Term result = emit("dot", {matched(a, b), matched(b, a)},
                           {{"lhs_batch", a.axes_of(batch)},
                            {"rhs_batch", b.axes_of(batch)},
                            {"lhs_contracting", a.axes_of(inner)},
                            {"rhs_contracting", b.axes_of(inner)}});
  return {result, joined(joined(batch, drop_axes(a.labels, a.axes_of(shared))),
                         drop_axes(b.labels, b.axes_of(shared)))};
}

/// With no arrow: the ellipsis, then the letters that appear once, in order.
Dims result_labels(std::string_view equation, const std::vector<Factor>& factors) {
  Dims all;
  for (const Factor& factor : factors) all = joined(all, factor.labels);
  const int64_t ellipsis_rank = -std::ranges::min(joined(all, {0}));
  const size_t arrow = equation.find("->");
  Dims labels = axis_range(-ellipsis_rank, 0);
  if (arrow == equation.npos) {
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(equation, letter) == 1) labels.push_back(letter);
    }
    return labels;
  }
  labels = read_labels(equation.substr(arrow + 2), ellipsis_rank);
  for (int64_t label : labels) {
    if (!has_axis(all, label) || std::ranges::count(labels, label) > 1) {
      fail("the result has a label twice, or one that no input has");
    }
  }
  return labels;
}

/// Whether a result of one step is rounded and goes into another.
bool has_steps(const std::vector<Factor>& factors, const Dims& labels) {
  if (factors.size() != 2) return factors.size() > 2;
  const auto sums_alone = [&](const Factor& a, const Factor& b) {
    return std::ranges::any_of(a.labels, [&](int64_t label) {
      return !has_axis(labels, label) && !has_axis(b.labels, label);
    });
  };
  return sums_alone(factors[0], factors[1]) || sums_alone(factors[1], factors[0]);
}

Term contracted(const std::vector<Factor>& factors, const Dims& labels) {
  Factor result = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Dims needed = labels;
    for (size_t later = i + 1; later < factors.size(); ++later) {
      needed = joined(std::move(needed), factors[later].labels);
    }
    result = multiplied(result, factors[i], needed);
  }
  result = summed(result, labels);
  return transpose(result.term, result.axes_of(labels));
}

Outputs lower_einsum(const Site& site) {
  constexpr size_t kLongest = 1024;
  std::string equation = site.get<std::string>("equation");
  if (equation.size() > kLongest) fail("the equation is longer than the limit of ", kLongest);
  std::erase(equation, ' ');
  std::string_view left = std::string_view(equation).substr(0, equation.find("->"));
  if (std::ranges::count(left, ',') + 1 != std::ssize(site.inputs())) {
    fail("the equation ", quote(equation), " is not for ", site.inputs().size(), " inputs");
  }
  std::vector<Factor> factors;
  for (Term x : site.tensors()) {
    const std::string_view text = left.substr(0, left.find(','));
    left.remove_prefix(std::min(text.size() + 1, left.size()));
    factors.push_back(read_factor(text, x));
  }
  const Dims labels = result_labels(equation, factors);
  const Term y = contracted(factors, labels);
  if (y.dtype() != DType::F16 || !has_steps(factors, labels)) return y;
  // A step can overflow `f16` where the result does not.
  for (Factor& factor : factors) factor.term = wide(factor.term);
  return select(emit("is_finite", {y}), y, cast(contracted(factors, labels), y.dtype()));
}

}  // namespace

std::vector<OnnxOp> product_ops() {
  return {
      {"MatMul", 2, "", [](const Site& site) { return emit("matmul", {site[0], site[1]}); }},
      {"Gemm", 3, "alpha beta transA transB", lower_gemm, {}, 1, "broadcast"},
      {"GroupedMatMul", 4, "transB", lower_grouped_matmul},
      {"Einsum", kAnyNumber, "equation", lower_einsum},
  };
}

}  // namespace detc::onnx
