#pragma once

#include <unordered_map>

#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/problems.h"

// What a node's names and attributes mean where it stands.
namespace detc::onnx {

/// The names of one graph, subgraph or function call.
struct Scope {
  /// Null for a function, which sees no outer names.
  const Scope* outer = nullptr;
  std::string prefix;
  std::optional<int64_t> opset;
  /// Of the enclosing function call, if there is one.
  const BoundAttributes* arguments = nullptr;
  int depth = 0;
  std::unordered_map<std::string_view, Datum> values;

  /// Fails if this scope has the name already.
  void define(const std::string& name, Datum datum);
  /// Null if no scope around has the name, on which `find` fails.
  const Datum* lookup(const std::string& name) const;
  const Datum& find(const std::string& name) const;
};

/// Whether `word` is one of `words`, which are separated by spaces.
bool lists_word(std::string_view words, std::string_view word);
/// Its op, if it has no output.
std::string_view first_output(const Operation& operation);
/// A node with no name goes by its first output.
std::string label_of(const Operation& operation, const std::string& prefix);
Culprit describe(const Operation& operation, const std::string& prefix);
/// With those that refer to the caller's replaced.
BoundAttributes bind_attributes(const Operation& operation, const Scope& scope);
/// Fails unless the op takes so many inputs and these attributes in this opset.
void check_use(const OnnxOp& op, std::optional<int64_t> opset, size_t inputs,
               const BoundAttributes& attributes);

}  // namespace detc::onnx
