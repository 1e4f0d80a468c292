#include "frontend/onnx/ops/table.h"

namespace detc::onnx {

std::vector<OnnxOp> transformer_ops() { return in_domain(kMicrosoft, {}); }

}  // namespace detc::onnx
