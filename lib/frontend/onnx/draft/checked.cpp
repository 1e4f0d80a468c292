#include "frontend/onnx/draft/checked.h"

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/document.h"
#include "frontend/onnx/draft/regions.h"
#include "frontend/onnx/draft/terms.h"

namespace detc::onnx {
namespace {

/// Elements that count as one node towards the limit on an import.
constexpr double kElementsPerNode = 4096;

/// Those of known integers that decide whether all of them lie in the range.
std::optional<Shape> telling_values(Term integers, const Size& low, const Size& high) {
  Draft& draft = integers.draft();
  const std::optional<Tensor> known = draft.peek(integers);
  if (!known) {
    const auto numbers = draft.is_constant(integers) ? std::nullopt : draft.peek_numbers(integers);
    if (!numbers) return std::nullopt;
    Shape values;
    for (const Number& number : *numbers) values.push_back(size_of_number(number));
    return values;
  }
  const int64_t count = known->type().elements(), floor = low.low(), ceiling = high.high();
  draft.spend(static_cast<double>(count) / kElementsPerNode);
  int64_t least = INT64_MAX, most = INT64_MIN;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = index_of(known->bits(i), integers.dtype());
    if (value < floor || value >= ceiling) return Shape{value};
    least = std::min(least, value);
    most = std::max(most, value);
  }
  return count == 0 ? Shape() : Shape{least, most};
}

}  // namespace

Term checked(Term integers, const Size& low, const Size& high) {
  if (!is_integer(integers.dtype())) fail("indices need an integer dtype, not ", integers.dtype());
  Draft& draft = integers.draft();
  const auto is_inside = [&](const Size& value) {
    return surely(low <= value) && surely(value <= high - 1);
  };
  if (const std::optional<Shape> values = telling_values(integers, low, high)) {
    if (std::ranges::all_of(*values, is_inside)) return integers;
    // Such a branch may never run, so an index in it is no reason to refuse a graph.
    if (!is_in_branch_on_data(draft)) {
      for (const Size& value : *values) {
        const std::string reason =
            cat("the index ", value, " is out of range [", low, ", ", high, ')');
        draft.require(low <= value, reason);
        draft.require(value <= high - 1, reason);
      }
      return integers;
    }
  } else if (!draft.is_constant(integers) && draft.input_behind(integers) == nullptr) {
    const std::optional<Spread> spread = draft.spread(integers);
    if (spread && surely(low <= spread->least) && surely(spread->most < high)) return integers;
  }
  return emit("check_range", {integers},
              {{"low", low}, {"high", high}, {"label", as_utf8(*draft.source().label)}});
}

}  // namespace detc::onnx
