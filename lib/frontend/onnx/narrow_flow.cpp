#include "frontend/onnx/narrow_flow.h"

#include <algorithm>

#include "frontend/onnx/draft/narrow.h"
#include "frontend/onnx/scope.h"

namespace detc::onnx {
namespace {

/// Their result has the type of their first input.
constexpr std::string_view kMovers =
    "Concat Expand Flatten Gather Pad Reshape Slice Squeeze TensorScatter Tile Transpose Unsqueeze";
/// They read the marks, or pass marked terms on.
constexpr std::string_view kReaders =
    "BitCast Cast CastLike DequantizeLinear GatherBlockQuantized Identity If Loop Optional "
    "OptionalGetElement OptionalHasElement QuantizeLinear Scan Shape Size";

std::vector<int> widths_of(const std::vector<Datum>& data) {
  std::vector<int> widths;
  widths.reserve(data.size());
  for (const Datum& datum : data) {
    const auto* term = std::get_if<Term>(&datum);
    widths.push_back(term != nullptr ? element_type(*term).narrow_bits : 0);
  }
  return widths;
}

void mark_last(const std::vector<Datum>& data, const std::vector<int>& widths) {
  for (size_t i = 1; i <= std::min(data.size(), widths.size()); ++i) {
    if (const auto* term = std::get_if<Term>(&data[data.size() - i]))
      as_narrow(*term, widths[widths.size() - i]);
  }
}

}  // namespace

NarrowFlow::NarrowFlow(std::string_view op, const std::vector<Datum>& inputs)
    : inputs_(widths_of(inputs)) {
  const auto narrow = std::ranges::find_if(inputs_, [](int bits) { return bits != 0; });
  if (narrow == inputs_.end() || lists_word(kReaders, op)) return;
  const ElementType type = element_type(std::get<Term>(inputs[narrow - inputs_.begin()]));
  if (!lists_word(kMovers, op)) fail("it takes no ", type);
  for (const Datum& input : inputs) {
    // Indices and sizes are wider.
    const auto* term = std::get_if<Term>(&input);
    if (term != nullptr && size_of(term->dtype()) == 1 && element_type(*term) != type)
      fail("it joins ", type, " with another type");
  }
  results_ = {inputs_[0]};
}

void NarrowFlow::enter_subgraph(const std::vector<Datum>& inputs) const {
  mark_last(inputs, inputs_);
}

void NarrowFlow::leave_subgraph(const std::vector<Datum>& outputs) {
  const std::vector<int> widths = widths_of(outputs);
  results_.resize(widths.size());
  // A branch that fails gives no terms.
  std::ranges::transform(results_, widths, results_.begin(), std::ranges::max);
}

void NarrowFlow::mark_results(const std::vector<Datum>& results) const {
  mark_last(results, results_);
}

}  // namespace detc::onnx
