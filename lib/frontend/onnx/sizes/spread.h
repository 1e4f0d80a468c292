#pragma once

#include "frontend/onnx/sizes/size_folder.h"

namespace detc::onnx {

/// No element lies outside. Both ends are included.
struct Spread {
  Size least, most;
};

/// Of integers that are counted out or cut from a table, as positions are.
std::optional<Spread> spread_of(Value integers, ConstantFolder& constants);

/// A Spread whose ends may be unknown. Those of a float are whole numbers, and leave NaN aside.
struct Extent {
  std::optional<Size> least, most;
};

/// What lies in both.
Extent narrowest(const Extent& a, const Extent& b);

/// Where an element that depends on data is expected. This takes for granted that no wide integer
/// wraps, no large float rounds and no NaN becomes an integer, so a run must check what relies on
/// it.
Extent extent_of(const Element& element, SizeFolder& sizes,
                 const std::function<Extent(int64_t input)>& of_input);

}  // namespace detc::onnx
