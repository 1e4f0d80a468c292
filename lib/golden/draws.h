#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/interface/interface.h"
#include "golden/golden_file.h"
#include "runner/inputs.h"

// How a case draws its random inputs. The default range of integers, [0, 2), would reach only two
// rows of a table.
namespace detc::golden {

/// By the name of the input. An end may be a formula.
using GivenRanges = decltype(InterfaceEdits::ranges);

/// Fails unless each is of a drawn input, and within the range that it declares.
DrawRanges settle_ranges(const GivenRanges& given, const runner::VariantInputs& arguments);

/// For a new case: the extent of each drawn integer input that indexes a table and declares no
/// range.
DrawRanges index_ranges(const runner::VariantInputs& arguments);

/// For index ranges that fail the graph's checks: each is halved, as far as [0, 2), until `passes`.
/// If not even that helps, all are that narrow.
DrawRanges narrowed(const DrawRanges& ranges, const std::function<bool(const DrawRanges&)>& passes);

/// The ranges that a case was recorded with.
DrawRanges recorded_ranges(const GoldenCase& recorded);

/// Draws again, from `ranges`, the inputs that no file gives.
void redraw(runner::VariantInputs& arguments, const DrawRanges& ranges, uint64_t seed);

/// A line for each random input that is drawn from only some of the rows that it indexes.
std::vector<std::string> short_draws(const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges);

/// A line for each random input that, as a mask, would hide much of the model.
std::vector<std::string> blind_masks(const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges);

}  // namespace detc::golden
