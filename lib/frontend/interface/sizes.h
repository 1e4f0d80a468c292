#pragma once

#include "frontend/interface/interface.h"

namespace detc {

struct SettledDims {
  DimValues values;
  /// The names that the edits use, and those of the form INPUT.AXIS.
  std::set<std::string> mentioned;
};

/// `given`, and the dimensions that follow from it and from the edits. An axis has one size,
/// whether `shapes` tells it, or a fixed tensor, an edit's shape or the name INPUT.AXIS, and this
/// fails where they disagree. `shapes` lacks the inputs of unknown rank.
SettledDims settle_dims(const DeclaredShapes& shapes, const InterfaceEdits& edits,
                        const DimValues& given, const DimValues& defaults = {});

}  // namespace detc
