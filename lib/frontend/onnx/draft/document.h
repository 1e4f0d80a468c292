#pragma once

#include <set>

#include "frontend/json/json.h"
#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// A finished graph in the graph format.
struct Document {
  Json root;
  /// The constants that it names and does not spell out.
  std::map<std::string, Tensor> weights;
  /// The constants that are tensors of the model's file, and not made by a lowering.
  std::set<std::string> stored;
};

/// The draft's inputs and all that `outputs` need, each with a name of its own.
Document make_document(const Draft& draft, const std::vector<Term>& outputs,
                       const std::string& weights_file);

/// What the reader of a graph with these dimensions takes for a size that is not fixed.
std::string size_text(const Size& size, const DimRanges& ranges);

/// Text that parses back to `root`, with a line for each input, constant and node.
std::string document_text(const Json& root);

/// `text`, with U+FFFD for what is not UTF-8.
std::string as_utf8(const std::string& text);

}  // namespace detc::onnx
