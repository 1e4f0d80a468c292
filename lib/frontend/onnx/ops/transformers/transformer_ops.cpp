#include "frontend/onnx/ops/transformers/families.h"

namespace detc::onnx {

std::vector<OnnxOp> transformer_ops() {
  std::vector<OnnxOp> ops;
  for (auto* family :
       {embedding_ops, fused_norm_ops, fusion_ops, group_query_ops, self_attention_ops}) {
    ops = joined(std::move(ops), family());
  }
  return ops;
}

}  // namespace detc::onnx
