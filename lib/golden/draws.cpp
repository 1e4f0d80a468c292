#include "golden/draws.h"

#include <algorithm>
#include <cmath>

#include "frontend/interface/sizes.h"
#include "support/error.h"
#include "tensor/element.h"
#include "tensor/random_inputs.h"

namespace detc::golden {
namespace {

/// As a mask, it would leave attention no choice between keys in any row.
bool is_nearly_all_zero(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  if (type.rank() < 2 || type.shape.back() < 2 || type.elements() == 0) return false;
  const int64_t row = type.shape.back();
  for (int64_t i = 0, ones = 0, count = type.elements(); i < count; ++i) {
    if (i % row == 0) ones = 0;
    if (tensor.bits(i) != 0 && ++ones > 1) return false;
  }
  return true;
}

/// Whether its values are left to detc: it is drawn, is no float, and declares no range.
bool is_free(const InputSpec& spec, const runner::Inputs& inputs) {
  return inputs.at(spec.name).drawn && !is_float(spec.type.dtype) && !spec.range;
}

long double value_of(const RangeEnd& end, const DimValues& dims) {
  const auto* name = std::get_if<std::string>(&end);
  if (name == nullptr) return std::get<long double>(end);
  if (dims.contains(*name)) return dims.at(*name);
  for (const std::string& part : names_in(*name)) {
    if (!dims.contains(part)) fail("--range: the bundle has no dimension ", quote(part));
  }
  return Formula::parse(*name).evaluate(dims);
}

std::string range_text(const ValueRange& range) {
  return cat('[', number_text(range.low), ", ", number_text(range.high), ')');
}

void check_range_of(const InputSpec& spec, const ValueRange& range) {
  const std::string subject = cat("the --range ", range_text(range), " of ", quote(spec.name));
  if (range.low >= range.high) fail(subject, " is empty");
  if (!is_float(spec.type.dtype) &&
      (std::trunc(range.low) != range.low || std::trunc(range.high) != range.high)) {
    fail(subject, " needs whole numbers for ", spec.type.dtype);
  }
  if (spec.range && (range.low < spec.range->low || range.high > spec.range->high)) {
    fail(subject, " is not within its declared range ", range_text(*spec.range));
  }
}

}  // namespace

DrawRanges settle_ranges(const GivenRanges& given, const runner::VariantInputs& arguments) {
  DrawRanges ranges;
  for (const auto& [name, ends] : given) {
    if (!arguments.inputs.at(name).drawn) {
      fail("--range says how to draw ", quote(name), ", but a file gives that input");
    }
    ranges[name] = {value_of(ends.first, arguments.dims), value_of(ends.second, arguments.dims)};
    check_range_of(*std::ranges::find(arguments.input_specs, name, &InputSpec::name), ranges[name]);
  }
  return ranges;
}

DrawRanges index_ranges(const runner::VariantInputs& arguments) {
  DrawRanges ranges;
  for (const InputSpec& input : arguments.input_specs) {
    const int64_t extent = input.index_extent.value_or(0).evaluate(arguments.dims);
    if (is_free(input, arguments.inputs) && is_integer(input.type.dtype) && extent > 0) {
      ranges[input.name] = {0, static_cast<long double>(extent)};
    }
  }
  return ranges;
}

DrawRanges narrowed(const DrawRanges& ranges,
                    const std::function<bool(const DrawRanges&)>& passes) {
  DrawRanges found = ranges;
  for (auto& [name, range] : found) range.high = std::min(range.high, 2.0L);
  if (!passes(found)) return found;
  // One at a time, so that an input which fails no check keeps all its rows.
  for (auto& [name, range] : found) {
    range = ranges.at(name);
    while (range.high > 2 && !passes(found)) range.high = std::ceil(range.high / 2);
  }
  return found;
}

DrawRanges recorded_ranges(const GoldenCase& recorded) {
  DrawRanges ranges;
  for (const auto& [name, input] : recorded.inputs) {
    if (input.range) ranges[name] = *input.range;
  }
  return ranges;
}

void redraw(runner::VariantInputs& arguments, const DrawRanges& ranges, uint64_t seed) {
  for (auto& [name, input] : arguments.inputs) {
    const TensorType type = input.tensor.type();
    if (!input.drawn || !ranges.contains(name)) continue;
    input.tensor = random_input({.name = name, .type = type, .range = ranges.at(name)}, seed);
  }
}

std::vector<std::string> short_draws(const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges) {
  std::vector<std::string> lines;
  for (const auto& [name, all] : index_ranges(arguments)) {
    const ValueRange range = ranges.contains(name) ? ranges.at(name) : ValueRange{0, 2};
    const long double reached = std::min(range.high - range.low, all.high);
    if (reached == all.high) continue;
    lines.push_back(cat("input ", quote(name), " is drawn from only ", number_text(reached),
                        " of the ", number_text(all.high), " rows that it indexes"));
  }
  return lines;
}

std::vector<std::string> blind_masks(const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges) {
  std::vector<std::string> lines;
  for (const InputSpec& spec : arguments.input_specs) {
    if (is_free(spec, arguments.inputs) && !spec.index_extent && !ranges.contains(spec.name) &&
        is_nearly_all_zero(arguments.inputs.at(spec.name).tensor)) {
      lines.push_back(cat("input ", quote(spec.name),
                          " is drawn with at most one 1 in each row; if it is a mask, it hides "
                          "much of the model, so try larger sizes or another seed"));
    }
  }
  return lines;
}

}  // namespace detc::golden
