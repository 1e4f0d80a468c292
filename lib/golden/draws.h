#pragma once

#include <string>
#include <vector>

#include "golden/golden_file.h"
#include "runner/inputs.h"

// How a case draws its random inputs. The default range of integers, [0, 2), would reach only two
// rows of a table.
namespace detc::golden {

/// For a new case: the extent of each integer input that indexes a table and declares no range.
DrawRanges index_ranges(const Variant& variant);

/// The ranges that a case was recorded with.
DrawRanges recorded_ranges(const GoldenCase& recorded);

/// Draws again, from `ranges`, the integer inputs that no file gives.
void redraw(runner::VariantInputs& arguments, const DrawRanges& ranges, uint64_t seed);

/// Says of each random input that hides much of the model how it does.
std::vector<std::string> blind_draws(const Variant& variant, const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges);

}  // namespace detc::golden
