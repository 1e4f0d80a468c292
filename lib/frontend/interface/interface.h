#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "frontend/ops/literal.h"
#include "tensor/signature.h"

// Changes to the inputs and outputs of a source, whatever its format: see docs/interface.md.
namespace detc {

/// A size, the name of a dimension, or a formula.
using DeclaredSize = std::variant<int64_t, std::string>;
/// By the name of the input.
using DeclaredShapes = std::map<std::string, std::vector<DeclaredSize>>;

/// What an input becomes. A number fills its shape.
struct FixedValue {
  std::variant<Literal, Tensor> content;
  /// Where the tensor was read from, if anywhere.
  std::filesystem::path file;
};

/// A number, the name of a dimension, or a formula.
using RangeEnd = std::variant<long double, std::string>;

/// Each may have `*`s, which stand for the same texts in both, in order.
struct AliasRule {
  std::string output;
  std::string input;
};

struct InterfaceEdits {
  std::map<std::string, FixedValue> fixed;
  /// ONNX inputs that stay inputs although they have an initializer.
  std::set<std::string> kept;
  DeclaredShapes shapes;
  std::map<std::string, std::pair<RangeEnd, RangeEnd>> ranges;
  std::vector<AliasRule> aliases;
  /// Unless empty, the values that replace the outputs.
  std::vector<std::string> outputs;
  /// By VALUE or VALUE.AXIS: the most that a size that depends on data may be.
  std::map<std::string, int64_t> bounds;
};

/// The names that edits can refer to, before any is made.
struct InterfaceNames {
  /// With those that are constants.
  std::set<std::string> inputs;
  std::set<std::string> outputs;
};

/// What a caller gives to a run, and what a caller might mistake for that.
struct Signature {
  DeclaredShapes inputs;
  std::vector<std::string> constant_inputs;
};

/// Fails on edits that contradict each other, or name something other than one of `inputs`.
void check_edits(const InterfaceEdits& edits, const std::set<std::string>& inputs,
                 const std::vector<std::string>& constant_inputs);

/// `; did you mean "x"?`, or else a line that lists some of `known` as "the `plural` are".
std::string nearest_or_all(const std::string& name, const std::set<std::string>& known,
                           std::string_view plural);

/// The tensor with plain bools, or the number as a scalar. Fails unless that can be the input's
/// value, or fill it.
Tensor fixed_tensor(const FixedValue& value, const InputSpec& input);

/// The files of the fixed values, each by a name that does not depend on its folder.
std::map<std::string, std::filesystem::path> fixed_files(const InterfaceEdits& edits);

}  // namespace detc
