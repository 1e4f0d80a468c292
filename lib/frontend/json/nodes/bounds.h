#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// "y.1" as "y" and 1. Nothing unless it ends in a dot and a number.
std::optional<std::pair<std::string, int64_t>> split_axis(const std::string& name);

/// The axes whose sizes have found dimensions.
Dims found_axes(Value x);

/// The `--bound` flags, and what each has been taken for. A flag is VALUE or VALUE.AXIS, and VALUE
/// may have dots itself. Each lookup fails if it shows a flag to be ambiguous, or two to disagree.
class Bounds {
 public:
  explicit Bounds(const std::map<std::string, int64_t>& flags);

  struct Label {
    /// Empty if the node has none.
    std::string text;
    /// Whether a value has that name, so that it is not VALUE.AXIS although it may look so.
    bool is_value = false;
  };

  /// For the "max" of a node that finds a size. A flag may name the node, its label, or an axis
  /// that has the size: `axes` gives those by result.
  std::optional<int64_t> of_node(const std::vector<std::string>& names, const Label& label,
                                 const std::map<size_t, int64_t>& axes);
  /// VALUE alone stands for the one axis in `open`.
  std::optional<int64_t> of_axis(const std::string& value, int64_t axis, const Dims& open);
  /// Holds the results of a node to those of their flags that nothing has taken yet. What was one
  /// size in several of them stays so.
  void tighten(const std::vector<std::string>& names, std::vector<Value>& results);

  /// Lets flags name this value, or one inside it, although it is not lowered.
  void excuse(const std::string& value);
  void excuse_label(const std::string& label);
  /// Fails if a flag has bounded nothing. `found` are the graph's found dimensions.
  void finish(const FoundDims& found) const;

 private:
  struct Flag {
    int64_t most = 0;
    /// What it has been taken for. A label tells whose size a node finds, so a flag may be both.
    std::string value, label;
    bool is_excused = false;
  };
  using Flags = std::map<std::string, Flag>;

  /// Null if there is no such flag.
  Flags::value_type* take(const std::string& key, std::string Flag::* role,
                          const std::string& subject);
  /// Whether there is such a flag, and a label, x's node or an axis of x has it.
  bool is_taken(const std::string& key, Value x, const std::string& name) const;

  Flags flags_;
};

}  // namespace detc
