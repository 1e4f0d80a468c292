#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/activations.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

Term negative_log_likelihood(const Site& site, Term log_chances) {
  expect_rank(log_chances, 2, kMaxRank, "the input");
  const Shape shape = drop_axes(log_chances.shape(), {1});
  expect_shape(site[1], shape, "the target");
  if (!is_integer(site[1].dtype())) fail("the target needs an integer dtype");
  Term target = cast(site[1], DType::I64);
  std::optional<Term> counted;
  if (site.has("ignore_index")) {
    counted = ne(target, site.get<int64_t>("ignore_index"));
    target = select(*counted, target, 0);
  }
  target = checked(target, 0, log_chances.size(1));
  Term losses = -reshape(take_along(log_chances, unsqueeze(target, 1), 1), shape);
  Term weights = filled(site.draft(), losses.type(), 1);
  if (site.has_input(2)) {
    expect_shape(site[2], {log_chances.size(1)}, "the weight");
    weights = take(wide(site[2]), target, 0);
    losses = losses * weights;
  }
  if (counted) {
    losses = select(*counted, losses, 0);
    weights = select(*counted, weights, 0);
  }
  const std::string_view how = site.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Term x) { return reduce("sum", x, axis_range(0, x.rank()), false); };
  if (how != "none") losses = total(losses);
  return cast(how == "mean" ? losses / total(weights) : losses, site[0].dtype());
}

Outputs lower_cross_entropy(const Site& site) {
  const Term log_chances = log_softmax(wide(site[0]), 1);
  return std::vector{negative_log_likelihood(site, log_chances),
                     cast(log_chances, site[0].dtype())};
}

}  // namespace

std::vector<OnnxOp> loss_ops() {
  return {
      {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
       [](const Site& site) { return negative_log_likelihood(site, wide(site[0])); }},
      {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction", lower_cross_entropy},
  };
}

}  // namespace detc::onnx
