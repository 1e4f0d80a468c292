#include "frontend/onnx/draft/narrow.h"

#include <algorithm>
#include <climits>

#include "frontend/onnx/draft/checked.h"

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

std::string to_string(const ElementType& type) {
  if (type.narrow_bits == 0) return cat(type.dtype);
  return cat(is_signed(type.dtype) ? "int" : "uint", type.narrow_bits);
}

ElementType element_type(Term x) { return {x.dtype(), x.draft()[x].narrow_bits}; }

int lowest_code(const ElementType& type) {
  return is_signed(type.dtype) ? -(1 << (type.narrow_bits - 1)) : 0;
}

int highest_code(const ElementType& type) {
  return lowest_code(type) + (1 << type.narrow_bits) - 1;
}

Term as_narrow(Term x, int bits) {
  if (bits == 0) return x;
  if (x.dtype() != DType::I8 && x.dtype() != DType::U8)
    fail("it mixes integers of ", bits, " bits with ", x.dtype());
  x.draft().set_narrow_bits(x, bits);
  return x;
}

Term checked_as_narrow(Term x, int bits) {
  if (bits == 0) return x;
  const ElementType type{x.dtype(), bits};
  return as_narrow(checked(x, lowest_code(type), highest_code(type) + 1), bits);
}

Term cast(Term x, const ElementType& type) {
  if (element_type(x) == type) return x;
  // A new term, even of the same dtype, has no mark.
  if (type.narrow_bits == 0) return emit("convert", {x}, {{"dtype", type.dtype}});
  const Term byte = cast(is_float(x.dtype()) ? cast(x, DType::I32) : x, type.dtype);
  const int spare = CHAR_BIT - type.narrow_bits;
  return as_narrow(emit("shr", {emit("shl", {byte, spare}), spare}), type.narrow_bits);
}

NarrowFlow::NarrowFlow(std::string_view op, const std::vector<Datum>& inputs)
    : inputs_(widths_of(inputs)) {
  const auto narrow = std::ranges::find_if(inputs_, [](int bits) { return bits != 0; });
  if (narrow == inputs_.end() || lists_word(kReaders, op)) return;
  const ElementType type = element_type(std::get<Term>(inputs[narrow - inputs_.begin()]));
  if (!lists_word(kMovers, op)) fail("it takes no ", type);
  if (op == "Concat" && std::ranges::count(inputs_, *narrow) != std::ssize(inputs_))
    fail("it joins ", type, " with another type");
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
