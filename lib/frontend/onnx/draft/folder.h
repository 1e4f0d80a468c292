#pragma once

#include <unordered_map>

#include "frontend/ir/builder.h"

namespace detc::onnx {

/// Computes, on demand and each only once, the values of a builder that depend on no input. Its
/// work is bounded, so that asking for a huge value fails quickly.
class Folder {
 public:
  /// The place among the graph's inputs of one that `value` depends on, if there is one.
  std::optional<int64_t> input_behind(Value value);
  /// Of a value that depends on no input. Nothing if that would cost more than `share` of all the
  /// work that is allowed, with the work done so far.
  std::optional<Tensor> compute(Value value, double share);

 private:
  std::vector<int64_t> inputs_behind_;
  std::unordered_map<NodeId, Tensor> computed_;
  double spent_ = 0;
};

}  // namespace detc::onnx
