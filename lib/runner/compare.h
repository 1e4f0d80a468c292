#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tensor/tensor.h"

namespace detc::runner {

/// How far apart two floats may be. With nothing set, and for other dtypes, bits must be equal.
struct Tolerance {
  std::optional<uint64_t> ulp;
  std::optional<double> absolute;
  std::optional<double> relative;

  bool is_exact() const { return !ulp && !absolute && !relative; }
};

struct Comparison {
  bool matches = true;
  /// "identical", or the count of differences, the first of them and the largest distances.
  std::string description;
};

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance = {});

/// Likewise, but tensors of different dtypes are compared by value, in ULPs of the coarser one.
Comparison compare_across_dtypes(const Tensor& actual, const Tensor& expected,
                                 const Tolerance& tolerance);

}  // namespace detc::runner
