#pragma once

#include "frontend/onnx/adapted_model.h"
#include "frontend/onnx/draft/document.h"
#include "frontend/ops/limits.h"

namespace detc::onnx {

/// The end of a range that a later compile chooses. The limits on tensors do not count it.
inline constexpr int64_t kUnbounded = kMaxElements + 1;

/// The sizes that a model is translated for.
struct Sizing {
  DimChoices dims;
  /// The ranges' defaults in the graph.
  DimValues defaults;
  /// See `Draft::decide`.
  DimValues likely;
  /// Whether a size that depends on data may be left for a later compile to bound.
  bool leaves_bounds_open = false;
};

struct Translation {
  Document document;
  std::vector<std::string> warnings;
  /// Those that were given, and those that follow from the edits.
  DimChoices dims;
  std::vector<Requirement> requirements;
};

/// The model in the graph format, with the edits that it was adapted by.
Translation translate(const AdaptedModel& adapted, const InterfaceEdits& edits,
                      const Sizing& sizing, Precision precision, const std::string& weights_file);

}  // namespace detc::onnx
