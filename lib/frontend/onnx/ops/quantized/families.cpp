#include "frontend/onnx/ops/quantized/families.h"

namespace detc::onnx {

std::vector<OnnxOp> quantization_ops() {
  std::vector<OnnxOp> ops = joined(integer_product_ops(), linear_ops());
  for (auto* family : {microsoft_integer_product_ops, microsoft_linear_ops, packed_weight_ops,
                       qlinear_ops, quantized_layer_ops}) {
    ops = joined(std::move(ops), in_domain(kMicrosoft, family()));
  }
  return ops;
}

}  // namespace detc::onnx
