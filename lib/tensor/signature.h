#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensor/formula.h"
#include "tensor/tensor.h"

namespace detc {

/// The sizes that a dimension may be given at run time. Both ends are included, and low < high.
struct DimRange {
  int64_t low = 0;
  int64_t high = 0;
  auto operator<=>(const DimRange&) const = default;
};
using DimRanges = std::map<std::string, DimRange, std::less<>>;

/// What is known of a graph's dimensions when it is compiled. No name is in both maps.
struct DimChoices {
  DimValues fixed;
  DimRanges ranges;
  bool operator==(const DimChoices&) const = default;
};

/// Something that sizes must meet besides lying in their ranges, or else the graph has no meaning.
struct Requirement {
  /// Not 0 where it is met, such as `past + seq <= 2048`.
  Formula holds;
  /// The source node that needs it, or empty.
  std::string node;
  /// What is wrong where it is not met.
  std::string reason;
  bool operator==(const Requirement&) const = default;
};

/// A dimension whose size a run finds on its way: one that depends on data, a loop's turn, or a
/// size that differs between branches or turns.
struct FoundDim {
  DimRange range;
  /// For messages, such as `axis 1 of "tokens"`.
  std::string subject;
  /// The VALUE of the `--bound` that moves the end of its range, or empty.
  std::string bound;
  bool operator==(const FoundDim&) const = default;
};
using FoundDims = std::map<std::string, FoundDim, std::less<>>;

/// [low, high). `long double` holds every 64-bit integer and every `f64` exactly.
struct ValueRange {
  long double low = 0;
  long double high = 0;
  bool operator==(const ValueRange&) const = default;
};

/// [low, high), where an end depends on a size that is chosen at run time.
struct FormulaRange {
  Formula low, high;
  bool operator==(const FormulaRange&) const = default;
};

struct InputSpec {
  std::string name;
  /// Each axis has the largest size that it can have.
  TensorType type;
  /// The widest that it can be.
  std::optional<ValueRange> range;
  /// If it is used as an index: 0 up to this are places in every table that it indexes. A hint for
  /// drawing inputs, which is never enforced.
  std::optional<Formula> index_extent;
  /// The size of each axis, if any of them is chosen at run time. Otherwise empty.
  std::vector<Formula> sizes;
  /// The range, if it depends on sizes that are chosen at run time.
  std::optional<FormulaRange> range_formulas;

  /// The input of a static compile at these sizes.
  InputSpec at(const DimValues& values) const;
};

struct OutputSpec {
  std::string name;
  /// Each axis has the largest size that it can have.
  TensorType type;
  /// The name of the input whose buffer this output may share.
  std::optional<std::string> alias;
  /// Added by `--tap`: the caller need not bind it.
  bool tap = false;
  /// With taps, its place from 1 up in the order in which the source graph computes values. Else 0.
  int64_t step = 0;
  /// As an input's. They may also name found dimensions.
  std::vector<Formula> sizes;

  /// An axis with a dimension that `values` lacks keeps its bound, and `sizes` then stay.
  OutputSpec at(const DimValues& values) const;
};

}  // namespace detc
