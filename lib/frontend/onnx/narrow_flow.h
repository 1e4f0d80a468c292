#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

/// Takes the marks of draft/narrow.h through one node that only moves elements or runs subgraphs.
class NarrowFlow {
 public:
  /// Fails on a narrow input of an op that takes none.
  NarrowFlow(std::string_view op, const std::vector<Datum>& inputs);

  // The last inputs and outputs of a subgraph stand for the last ones of its node.
  void enter_subgraph(const std::vector<Datum>& inputs) const;
  void leave_subgraph(const std::vector<Datum>& outputs);
  void mark_results(const std::vector<Datum>& results) const;

 private:
  /// A width for each value, or 0.
  std::vector<int> inputs_, results_;
};

}  // namespace detc::onnx
