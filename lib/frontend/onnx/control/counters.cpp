#include "frontend/onnx/control/counters.h"

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/patterns.h"
#include "frontend/ops/limits.h"

namespace detc::onnx {
namespace {

/// Each step may have two operands, so this bounds the work.
constexpr int kDeepest = 8;
constexpr int64_t kLongestList = 16;
constexpr int64_t kLargestStep = 1 << 16;

bool can_count(Term x) { return x.dtype() == DType::I64 || x.dtype() == DType::I32; }

}  // namespace

std::optional<Shape> formulas_of(Term list) {
  Draft& draft = list.draft();
  if (is_float(list.dtype()) || !list.type().is_fixed() || list.elements().fixed() > kLongestList)
    return std::nullopt;
  const std::optional<std::vector<Number>> numbers = draft.peek_numbers(list);
  if (!numbers) return std::nullopt;
  Shape sizes;
  for (const Number& number : *numbers) {
    const Size& size = sizes.emplace_back(size_of_number(number));
    if (size.constant_term() < -kMaxElements || size.constant_term() > kMaxElements)
      return std::nullopt;
  }
  return sizes;
}

std::optional<Size> formula_of(Term scalar) {
  const std::optional<Shape> sizes = scalar.elements() == 1 ? formulas_of(scalar) : std::nullopt;
  return sizes ? std::optional(sizes->front()) : std::nullopt;
}

Size measured(Term scalar, int64_t most) {
  const Term term = scalar.draft().add("measure", {scalar}, {{"max", Size(most)}})[0];
  return entry(term).value.get<SizeAttributes>().size;
}

std::optional<Size> Counters::value_of(Term x, int depth) const {
  if (!can_count(x) || x.elements() != 1 || depth > kDeepest) return std::nullopt;
  if (const auto found = values_.find(x.id()); found != values_.end()) return found->second;
  if (std::optional<Size> size = formula_of(x)) return size;
  if (is(x, {"reshape"}) || (is(x, {"convert"}) && x.dtype() == DType::I64))
    return value_of(operand(x, 0), depth + 1);
  if (!is(x, {"add", "sub"})) return std::nullopt;
  const std::optional<Size> a = value_of(operand(x, 0), depth + 1);
  const std::optional<Size> b = a ? value_of(operand(x, 1), depth + 1) : a;
  return b ? std::optional(is(x, {"add"}) ? *a + *b : *a - *b) : b;
}

bool holds_in_each_turn(Draft& draft, Size margin) {
  const ControlFlow& control = draft.control();
  for (RegionId id = draft.builder().region(); id != kTopLevel; id = control[id].parent) {
    const Region& loop = control[id];
    const DimRanges dims = margin.dims();
    if (!loop.is_loop() || !dims.contains(loop.turn) || loop.count.high() > kMaxElements) continue;
    DimValues sizes;
    for (const auto& [name, range] : dims) sizes[name] = range.low;
    const int64_t at_first = margin.at(sizes);
    ++sizes[loop.turn];
    // Any multiple of the turns that are left may be taken off. This one cancels an even step.
    const int64_t step = std::clamp<int64_t>(at_first - margin.at(sizes), 0, 1 << 20);
    margin -= step * (loop.count - 1 - control.size_of(loop.turn));
  }
  return surely(margin >= 0);
}

std::optional<int64_t> Counters::add(Term first, Term state, Term next) {
  const std::optional<Size> start = can_count(first) ? formula_of(first) : std::nullopt;
  if (!start) return std::nullopt;
  const Size unknown = Size::dim(std::string(1, '\0'), {-kMaxElements, kMaxElements});
  values_[state.id()] = unknown;
  const std::optional<Size> after = value_of(next);
  values_.erase(state.id());
  if (!after || !(*after - unknown).is_fixed()) return std::nullopt;
  const int64_t step = (*after - unknown).fixed();
  if (std::abs(step) > kLargestStep) return std::nullopt;
  values_[state.id()] = *start + draft_.control().size_of(draft_.control()[loop_].turn) * step;
  return step;
}

Counters::Limit Counters::limit(const Size& margin) const {
  const ControlFlow& control = draft_.control();
  const std::string& turn = control[loop_].turn;
  DimChoices dims{{{turn, 0}}, margin.dims()};
  dims.ranges.erase(turn);
  const Size first = Size::of(margin.formula(), dims);
  const std::optional<Size> step = exact_quotient(first - margin, control.size_of(turn));
  if (!step || !step->is_fixed() || step->fixed() < 1 || control.is_set_in(loop_, first)) return {};
  return {max(first / *step + 2, 1), true};
}

Counters::Limit Counters::limit(Term goes_on, int depth) const {
  if (formula_of(goes_on) == 1) return {{}, true};
  if (depth > kDeepest) return {};
  if (is(goes_on, {"reshape"})) return limit(operand(goes_on, 0), depth + 1);
  if (is(goes_on, {"and"})) {
    const Limit a = limit(operand(goes_on, 0), depth + 1),
                b = limit(operand(goes_on, 1), depth + 1);
    return {a.turns && b.turns ? min(*a.turns, *b.turns)
            : a.turns          ? a.turns
                               : b.turns,
            a.is_exact && b.is_exact};
  }
  const bool is_negated = is(goes_on, {"not"});
  const Term test = is_negated ? operand(goes_on, 0) : goes_on;
  if (!is(test, {"lt", "le", "gt", "ge"})) return {};
  const std::optional<Size> a = value_of(operand(test, 0)), b = value_of(operand(test, 1));
  if (!a || !b) return {};
  const Size margin =
      (is(test, {"lt", "le"}) ? *b - *a : *a - *b) - (is(test, {"lt", "gt"}) ? 1 : 0);
  return limit(is_negated ? -1 - margin : margin);
}

}  // namespace detc::onnx
