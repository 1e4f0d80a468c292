#pragma once

#include "frontend/onnx/ops/table.h"

// The parts of `quantization_ops`, each in the file that has its lowerings.
namespace detc::onnx {

std::vector<OnnxOp> integer_product_ops();
std::vector<OnnxOp> linear_ops();
std::vector<OnnxOp> microsoft_integer_product_ops();
std::vector<OnnxOp> microsoft_linear_ops();
std::vector<OnnxOp> packed_weight_ops();
std::vector<OnnxOp> qlinear_ops();
std::vector<OnnxOp> quantized_layer_ops();

}  // namespace detc::onnx
