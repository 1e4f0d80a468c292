#pragma once

#include "frontend/folding/constant_folder.h"

namespace detc::onnx {

/// No element lies outside. Both ends are included.
struct Spread {
  Size least, most;
};

/// Of integers that are counted out or cut from a table, as positions are.
std::optional<Spread> spread_of(Value integers, ConstantFolder& constants);

}  // namespace detc::onnx
