#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

std::map<std::string_view, OnnxOp> make_table() {
  std::map<std::string_view, OnnxOp> table;
  for (auto* family :
       {activation_ops,   arithmetic_ops,   attention_ops, control_ops, convolution_ops,
        gather_ops,       generator_ops,    loss_ops,      norm_ops,    pooling_ops,
        product_ops,      quantization_ops, recurrent_ops, reduce_ops,  resize_ops,
        sampling_ops,     selection_ops,    sequence_ops,  shape_ops,   signal_ops,
        trigonometric_ops}) {
    for (const OnnxOp& op : family()) table.emplace(op.name, op);
  }
  return table;
}

}  // namespace

const OnnxOp* find_onnx_op(std::string_view name) {
  static const std::map<std::string_view, OnnxOp> table = make_table();
  const auto found = table.find(name);
  return found != table.end() ? &found->second : nullptr;
}

}  // namespace detc::onnx
