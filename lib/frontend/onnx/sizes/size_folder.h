#pragma once

#include <map>

#include "frontend/folding/constant_folder.h"
#include "frontend/onnx/sizes/number.h"

namespace detc::onnx {

struct Element {
  Value value;
  Shape position;
};

/// Computes, element by element, the values of one builder that follow from its sizes.
/// It reads primitives, so whatever op a model applies to a shape is followed.
class SizeFolder {
 public:
  explicit SizeFolder(ConstantFolder& constants) : constants_(constants) {}

  /// In row-major order. Nothing if the value is large, or an element has no formula that is exact
  /// wherever the conditions that `grant` allows hold.
  std::optional<std::vector<Number>> compute(Value value, const Grant& grant);
  std::optional<Number> compute(const Element& element, const Grant& grant);
  /// The element of an operand that a view passes on, if it is the same one in every run.
  std::optional<Element> source_of(const Element& element);
  /// Takes this for the value of an integer or a `bool` that depends on data.
  void assume(const Element& element, const Size& size);
  ConstantFolder& constants() const { return constants_; }
  /// A ranged size that the value is computed from, or a fixed one if none is found.
  Size range_behind(Value value);
  /// Drops the formulas that it has kept, with what was granted for them.
  void forget() { known_.clear(); }

 private:
  struct Place {
    NodeId node = 0;
    Shape position;
    bool operator<(const Place& other) const {
      return node != other.node ? node < other.node : std::is_lt(compare(position, other.position));
    }
  };
  class Walk;

  ConstantFolder& constants_;
  std::map<Place, Number> known_;
};

}  // namespace detc::onnx
