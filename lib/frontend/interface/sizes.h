#pragma once

#include "frontend/interface/interface.h"

namespace detc {

struct SettledDims {
  DimChoices values;
  /// The dimensions that follow from ranges, as `total` does from `--shape mask=past+seq`.
  std::map<std::string, Size, std::less<>> derived;
  /// Of axes that the flags give two sizes, which are equal only at times.
  std::vector<Requirement> requirements;
  /// The names that the edits use, and those of the form INPUT.AXIS.
  std::set<std::string> mentioned;

  /// The dimension of exactly this name, if it has a value.
  std::optional<Size> named(std::string_view name) const;
  /// A text is that dimension, or else a formula. Nothing if it is neither, or if a name in it has
  /// no value. Each divisor that may be below 1 is added to `divisors`.
  std::optional<Size> size_of(const DeclaredSize& size,
                              std::vector<Size>* divisors = nullptr) const;
  /// Likewise for a formula that is not 0 where the condition holds.
  std::optional<Condition> condition_of(const Formula& formula, std::vector<Size>* divisors) const;
};

/// The names in a text that is a formula, and otherwise the text itself.
std::vector<std::string> names_in(const std::string& text);

/// `given`, and the dimensions that follow from it and from the edits. An axis has one size,
/// whether `shapes` tells it, or a fixed tensor, an edit's shape or the name INPUT.AXIS, and this
/// fails where they disagree. `shapes` lacks the inputs of unknown rank.
SettledDims settle_dims(const DeclaredShapes& shapes, const InterfaceEdits& edits,
                        const DimChoices& given, const DimValues& defaults = {});

}  // namespace detc
