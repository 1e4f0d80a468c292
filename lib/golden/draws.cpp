#include "golden/draws.h"

#include "support/text.h"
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

}  // namespace

DrawRanges index_ranges(const Variant& variant) {
  DrawRanges ranges;
  for (const InputSpec& input : variant.inputs) {
    const int64_t extent = input.index_extent.value_or(0);
    if (!input.range && is_integer(input.type.dtype) && extent > 0) {
      ranges[input.name] = {0, static_cast<long double>(extent)};
    }
  }
  return ranges;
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
    if (!input.file.empty() || !ranges.contains(name) || !is_integer(type.dtype)) continue;
    input.tensor = random_input({.name = name, .type = type, .range = ranges.at(name)}, seed);
  }
}

std::vector<std::string> blind_draws(const Variant& variant, const runner::VariantInputs& arguments,
                                     const DrawRanges& ranges) {
  std::vector<std::string> lines;
  for (const InputSpec& spec : variant.inputs) {
    const runner::Input& input = arguments.inputs.at(spec.name);
    if (!input.file.empty() || is_float(spec.type.dtype) || spec.range) continue;
    const int64_t extent = spec.index_extent.value_or(0);
    const auto range = ranges.find(spec.name);
    const auto reached = range != ranges.end() ? static_cast<int64_t>(range->second.high) : 2;
    if (is_integer(spec.type.dtype) && reached < extent) {
      lines.push_back(cat("input ", quote(spec.name), " is drawn from only ", reached, " of the ",
                          extent, " rows that it indexes; record the case again to reach all"));
    } else if (range == ranges.end() && is_nearly_all_zero(input.tensor)) {
      lines.push_back(cat("input ", quote(spec.name),
                          " is drawn with at most one 1 in each row; if it is a mask, it hides "
                          "much of the model, so try larger sizes or another seed"));
    }
  }
  return lines;
}

}  // namespace detc::golden
