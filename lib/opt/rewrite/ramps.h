#pragma once

#include <optional>
#include <unordered_map>

#include "frontend/ir/builder.h"

namespace detc {

/// A tensor of integers whose element at position q is first + q . steps.
struct Ramp {
  Size first;
  Shape steps;

  bool is_level() const;
  /// Inclusive bounds, at the sizes at which a tensor of this shape is not empty.
  Size least(const Shape& shape) const;
  Size most(const Shape& shape) const;
  bool operator==(const Ramp&) const = default;
};

/// Nothing, unless it is one.
std::optional<Ramp> ramp_of(const Tensor& tensor);

/// Finds the ramps among the values of one builder: what iotas, sizes and constants give under
/// views and simple arithmetic. With ranges these cannot be computed while compiling, and this is
/// what is known of them. A `bool` counts as 0 or 1. It may add nodes to the builder.
class Ramps {
 public:
  const std::optional<Ramp>& operator()(Value v) { return find(v, 0); }

 private:
  const std::optional<Ramp>& find(Value v, int depth);
  std::optional<Ramp> derive(Value v, int depth);

  std::unordered_map<NodeId, std::optional<Ramp>> known_;
};

}  // namespace detc
