#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tensor/signature.h"

namespace detc {

/// Integers that a run must find in a range: an input's, or the indices of a node.
///
/// A run records the largest *distance* among them. That is value - low, wrapped to a `u64`, so the
/// values below the range are further off than any in it, and 0 never fails.
struct CheckSpec {
  /// Such as `the input "ids"`.
  std::string subject;
  DType dtype = DType::I64;
  /// [low, high): whole numbers, and at least one value of `dtype`.
  long double low = 0;
  long double high = 1;
  /// Set if the range depends on sizes that are chosen at run time, and `low` and `high` are then
  /// the widest that it can be. Runs at several sizes may share a record, so a value inside the
  /// range has the distance 0, and one outside has its `i64` value + 2⁶³, or 1 if that is 0.
  std::optional<FormulaRange> formulas;

  uint64_t distance_of(long double value) const;
  bool operator==(const CheckSpec&) const = default;
};

/// What went wrong, if `distance` is that of a value outside the range.
std::optional<std::string> check_failure(const CheckSpec& check, uint64_t distance);

/// The most turns of any loop, and the default of a run's limit on those that end on data.
inline constexpr int64_t kMostTurns = int64_t{1} << 40;
inline constexpr int64_t kDefaultMaxTurns = int64_t{1} << 24;

// What else may stop a run, in the same words on every device.

/// For a requirement that does not hold at these sizes.
std::string requirement_failure(const Requirement& requirement, const DimValues& sizes);
/// For a size outside the dimension's range.
std::string size_failure(const FoundDim& dim, int64_t size);
/// For the loop of this node, which would start another turn after `limit` of them.
std::string turns_failure(const std::string& node, int64_t limit);

}  // namespace detc
