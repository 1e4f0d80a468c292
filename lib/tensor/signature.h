#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tensor/tensor.h"

namespace detc {

/// The values of a graph's named dimensions.
using DimValues = std::map<std::string, int64_t>;

/// [low, high). `long double` holds every 64-bit integer and every `f64` exactly.
struct ValueRange {
  long double low = 0;
  long double high = 0;
  bool operator==(const ValueRange&) const = default;
};

struct InputSpec {
  std::string name;
  TensorType type;
  std::optional<ValueRange> range;
  /// If it is used as an index: 0 up to this are places in every table that it indexes. A hint for
  /// drawing inputs, which is never enforced.
  std::optional<int64_t> index_extent;
};

struct OutputSpec {
  std::string name;
  TensorType type;
  /// The name of the input whose buffer this output may share.
  std::optional<std::string> alias;
  /// Added by `--tap`: the caller need not bind it.
  bool tap = false;
  /// With taps, its place from 1 up in the order in which the source graph computes values. Else 0.
  int64_t step = 0;
};

}  // namespace detc
