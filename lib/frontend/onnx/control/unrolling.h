#pragma once

namespace detc::onnx {

class Unrolling {};

}  // namespace detc::onnx
