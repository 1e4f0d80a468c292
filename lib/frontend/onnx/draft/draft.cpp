#include "frontend/onnx/draft/draft.h"

#include <cmath>

#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc::onnx {
namespace {

constexpr double kWorkOfOperand = 1.0 / 16;

/// Lowerings rely on the graph's reader to bound these.
void check_numbers(const OpSpec& spec, const AttributeValues& attributes) {
  for (const AttributeSpec& attribute : spec.attributes) {
    const auto found = attributes.find(attribute.name);
    if (found == attributes.end() || attribute.kind == AttributeKind::Word) continue;
    if (const auto* number = std::get_if<int64_t>(&found->second)) checked_size(*number);
    const auto* real = std::get_if<double>(&found->second);
    if (real != nullptr && !std::isfinite(*real)) fail(quote(attribute.name), " is not finite");
    if (const auto* list = std::get_if<Dims>(&found->second)) {
      for (int64_t number : *list) checked_size(number);
    }
    if (const auto* size = std::get_if<Size>(&found->second)) checked_size(*size);
    if (const auto* list = std::get_if<Shape>(&found->second)) {
      for (const Size& size : *list) checked_size(size);
    }
  }
}

/// Ends a message about something that depends on these dimensions.
std::string advice_to_list(const DimRanges& dims) {
  if (dims.empty()) return "a range. List its sizes instead";
  const auto& [name, range] = *dims.begin();
  return cat(quote(name), ", which is a range. List its sizes instead, as in --dim ", name, '=',
             range.low, ',', range.high);
}

}  // namespace

int64_t checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("the axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t checked_size(int64_t number) {
  if (number < -kMaxElements || number > kMaxElements) {
    fail("the number ", number, " is beyond the limit of 2^40 on sizes");
  }
  return number;
}

Size checked_size(const Size& size) { return size.is_fixed() ? checked_size(size.fixed()) : size; }

std::string shortened(std::string_view name) {
  constexpr size_t kLongest = 240;
  return std::string(name.substr(0, kLongest));
}

const Size& Term::size(int64_t axis) const { return shape()[checked_axis(axis, rank())]; }

void Draft::spend(double nodes) {
  spent_ += nodes;
  if (exhausted()) {
    fail("the model is too large: with its functions and loops unrolled, it passes the limit of ",
         kMaxNodes, " nodes");
  }
}

bool Draft::exhausted() const { return spent_ > kMaxNodes; }

Term Draft::push(Entry entry) {
  spend(1 + kWorkOfOperand * static_cast<double>(entry.operands.size()));
  entry.stem = source_.stem;
  entries_.push_back(std::move(entry));
  return {this, entries_.size() - 1};
}

Term Draft::input(const std::string& name, const ValueType& type) {
  check_shape(builder_, type.shape);
  const Value value = builder_.input({.name = name, .type = type.high(), .sizes = type.formulas()});
  return inputs_.emplace_back(push({.value = value, .name = name}));
}

Term Draft::constant(const Tensor& tensor) { return push({builder_.constant(tensor)}); }

Term Draft::constant(const Stored& stored) {
  if (!stored.refusal.empty()) fail(stored.refusal);
  if (!stored_.contains(&stored)) {
    stored_.emplace(&stored, push({.value = builder_.constant(stored.tensor), .is_stored = true}));
  }
  return stored_.at(&stored);
}

std::vector<Term> Draft::add(std::string_view op, const std::vector<Term>& operands,
                             const AttributeValues& attributes) {
  const OpSpec& spec = find_op(op);
  check_numbers(spec, attributes);
  std::vector<Operand> lowered;
  lowered.reserve(operands.size());
  for (Term operand : operands) {
    const Entry& entry = (*this)[operand];
    lowered.push_back({entry.name.empty() ? "" : quote(shortened(entry.name)), entry.value});
  }
  const std::vector<Value> values = lower(builder_, spec, lowered, attributes);
  std::vector<Term> results;
  results.reserve(values.size());
  for (Value value : values) {
    results.push_back(push({value, &spec, operands, attributes, results.size(), values.size()}));
  }
  return results;
}

bool Draft::decide(const Condition& condition, std::string_view what) {
  if (surely(condition)) return true;
  if (!maybe(condition)) return false;
  DimRanges dims = condition.left.dims();
  dims.merge(condition.right.dims());
  std::erase_if(dims, [&](const auto& dim) { return likely_.contains(dim.first); });
  if (!dims.empty()) fail(what, " depends on ", advice_to_list(dims));
  const bool holds = condition.formula().evaluate(likely_) != 0;
  require(holds ? condition : !condition, what, " is not as at the sizes that it was imported for");
  return holds;
}

Shape Draft::common_shape(const Shape& a, const Shape& b) {
  return detc::common_shape(builder_, a, b);
}

void Draft::set_source(Source source) {
  source_ = std::move(source);
  // Only requirements need the names.
  if (!ranges().empty()) builder_.set_names({source_.label != nullptr ? *source_.label : ""});
}

const std::string* Draft::input_behind(Term term) {
  const std::optional<int64_t> input = folder_.input_behind((*this)[term].value);
  return input ? &(*this)[inputs_[*input]].name : nullptr;
}

Tensor Draft::compute(Term term, std::string_view what) {
  if (!is_constant(term)) refuse_range(term, what, "known while compiling");
  const std::optional<Tensor> tensor = folder_.compute((*this)[term].value);
  if (!tensor) fail("a value that it needs while compiling takes too much work to compute");
  return *tensor;
}

std::optional<Tensor> Draft::peek(Term term) {
  constexpr int64_t kMostElements = 1 << 16;
  if (!is_constant(term) || term.elements().fixed() > kMostElements) return std::nullopt;
  return folder_.compute((*this)[term].value, 0.25);
}

std::optional<std::vector<Number>> Draft::numbers(Term term) {
  if (input_behind(term) != nullptr) return std::nullopt;
  return size_folder_.compute((*this)[term].value, [&](const Condition& condition) {
    if (!maybe(condition)) return false;
    require(condition, "the model's arithmetic on sizes would round, wrap or divide by zero");
    return true;
  });
}

std::optional<std::vector<Number>> Draft::peek_numbers(Term term) {
  if (input_behind(term) != nullptr) return std::nullopt;
  return size_folder_.compute((*this)[term].value, surely);
}

void Draft::refuse_range(Term term, std::string_view what, std::string_view need) {
  fail(what, " must be ", need, ", and depends on ",
       advice_to_list(size_folder_.range_behind((*this)[term].value).dims()));
}

}  // namespace detc::onnx
