#include "frontend/onnx/control/random_streams.h"

namespace detc::onnx {

Term RandomStreams::draw(std::string_view op, const Shape& shape) {
  if (!seed_) seed_ = draft_.input(seed_name_, {DType::I64, {}});
  return draft_.add(op, {*seed_}, {{"shape", shape}, {"subsequence", drawn_++}})[0];
}

}  // namespace detc::onnx
