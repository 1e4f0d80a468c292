#pragma once

#include "frontend/interface/sizes.h"
#include "frontend/onnx/model/model.h"

namespace detc::onnx {

/// A model with the edits that the walk must see: all but ranges and aliases.
struct AdaptedModel {
  AdaptedModel(Model original, const InterfaceEdits& edits);

  /// `given`, with what follows from it and from the edits that the model was made with. Fails on a
  /// name that nothing uses.
  SettledDims settle(const InterfaceEdits& edits, const DimChoices& given) const;

  Model model;
  /// Those that have an initializer and are not kept, and those that are fixed.
  std::vector<std::string> constant_inputs;
  /// Of the inputs that have a rank, before any was reshaped or dropped.
  DeclaredShapes declared;
};

}  // namespace detc::onnx
