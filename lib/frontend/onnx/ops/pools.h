#pragma once

#include "frontend/onnx/draft/site.h"

// Pools of x (N, C, spatial...), with the node's attributes.
namespace detc::onnx {

Term max_pool(const Site& site, Term x);
Term average_pool(const Site& site, Term x);

}  // namespace detc::onnx
