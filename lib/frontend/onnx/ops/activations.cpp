#include "frontend/onnx/ops/activations.h"

#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

/// Computes in `f32` or wider, and rounds once.
OnnxOp activation(std::string_view name, std::string_view attributes,
                  Term (*function)(Term, const Site&), size_t inputs = 1) {
  const auto lowering = [function](const Site& site) {
    return cast(function(wide(site[0]), site), site[0].dtype());
  };
  return {name, inputs, attributes, lowering};
}

Term gelu(Term x, const Site& site) {
  return emit("gelu", {x},
              {{"approximate", site.choice("approximate", {"none", "tanh"}) == "tanh"}});
}

Term swish(Term x, const Site& site) {
  const double alpha = site.real("alpha", 1);
  return alpha == 1 ? emit("silu", {x}) : x * emit("sigmoid", {x * alpha});
}

Term selu(Term x, const Site& site) {
  const bool old = site.opset() < 6;
  return elu(x, site.real("alpha", old ? 1.6732F : 1.67326319217681884765625F)) *
         site.real("gamma", old ? 1.0507F : 1.05070102214813232421875F);
}

/// Before opset 7, a vector has a slope for each channel.
Term prelu(Term x, const Site& site) {
  const Term slope = wide(site[1]);
  const bool per_channel = site.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
  return leaky_relu(x, broadcast(per_channel ? along(slope, 1, x.rank()) : slope, x.shape()));
}

Term celu(Term x, const Site& site) {
  const double alpha = site.real("alpha", 1);
  return select(lt(x, 0), expm1(x / alpha) * alpha, x);
}

Term shrink(Term x, const Site& site) {
  const Term real = is_float(x.dtype()) ? x : cast(x, DType::F64);
  const double bias = site.real("bias", 0);
  const double limit = site.real("lambd", 0.5F);
  return select(lt(real, -limit), real + bias, select(gt(real, limit), real - bias, 0));
}

/// Before opset 13, the op works on all axes from "axis" on together.
OnnxOp along_axis(std::string_view name, Term (*function)(Term, int64_t)) {
  return {name, 1, "axis", [function](const Site& site) {
            const Term x = site[0];
            if (site.opset() >= 13) return function(x, site.axis(x.rank(), -1));
            const int64_t axis = site.axis(x.rank(), 1);
            return reshape(function(flatten_from(x, axis), axis), x.shape());
          }};
}

Term hardmax(Term x, int64_t axis) {
  if (x.elements() == 0) return x;
  const Term best =
      emit("argmax", {x}, {{"axis", axis}, {"keepdims", true}, {"dtype", DType::I64}});
  return cast(eq(along(iota(x.draft(), x.size(axis)), axis, x.rank()), best), x.dtype());
}

}  // namespace

Term log_softmax(Term given, int64_t axis) {
  const Term x = wide(given);
  const Term offset = x - reduce("reduce_max", x, {axis}, true);
  const Term largest = eq(offset, 0);
  const Term ties = reduce("sum", cast(largest, x.dtype()), {axis}, true) - 1;
  const Term rest = reduce("sum", select(largest, 0, exp(offset)), {axis}, true);
  return cast(offset - log1p(rest + ties), given.dtype());
}

std::vector<OnnxOp> activation_ops() {
  using S = const Site&;
  return {
      activation("Celu", "alpha", celu),
      activation("Elu", "alpha", [](Term x, S site) { return elu(x, site.real("alpha", 1)); }),
      activation("Gelu", "approximate", gelu),
      activation(
          "GeGLU", "approximate", [](Term x, S site) { return gelu(x, site) * wide(site[1]); }, 2),
      activation("HardSigmoid", "alpha beta",
                 [](Term x, S site) {
                   return hard_sigmoid(x, site.real("alpha", 0.2F), site.real("beta", 0.5F));
                 }),
      activation("HardSwish", "", [](Term x, S) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }),
      activation("LeakyRelu", "alpha",
                 [](Term x, S site) { return leaky_relu(x, site.real("alpha", 0.01F)); }),
      activation("Mish", "", [](Term x, S) { return x * tanh(softplus(x)); }),
      activation("PRelu", "", prelu, 2),
      activation("Selu", "alpha gamma", selu),
      activation("Shrink", "bias lambd", shrink),
      activation("Softplus", "", [](Term x, S) { return softplus(x); }),
      activation("Softsign", "", [](Term x, S) { return softsign(x); }),
      activation("Swish", "alpha", swish),
      activation(
          "SwiGLU", "alpha", [](Term x, S site) { return swish(x, site) * wide(site[1]); }, 2),
      activation("ThresholdedRelu", "alpha",
                 [](Term x, S site) { return thresholded_relu(x, site.real("alpha", 1)); }),
      along_axis("Hardmax", hardmax),
      along_axis("Softmax",
                 [](Term x, int64_t axis) { return emit("softmax", {x}, {{"axis", axis}}); }),
      along_axis("LogSoftmax", log_softmax),
  };
}

}  // namespace detc::onnx
