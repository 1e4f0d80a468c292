#pragma once

#include "frontend/onnx/ops/table.h"

// The parts of `transformer_ops`, each in the file of its name.
namespace detc::onnx {

std::vector<OnnxOp> embedding_ops();
std::vector<OnnxOp> fused_norm_ops();
std::vector<OnnxOp> fusion_ops();
std::vector<OnnxOp> group_query_ops();
std::vector<OnnxOp> self_attention_ops();

}  // namespace detc::onnx
