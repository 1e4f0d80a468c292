#include "frontend/onnx/draft/draft.h"

#include <algorithm>

#include <cmath>

#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "frontend/quantized/nibbles.h"
#include "support/printable.h"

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
  return cat(quote(name), ", which is a range. List its sizes instead, as in --dim ",
             shell_word(cat(name, '=', range.low, ',', range.high)));
}

using Entry = Draft::Entry;

/// Larger constants are alike only if they are one term.
constexpr int64_t kMostCompared = 16;

const Tensor* small_constant(const Entry& entry) {
  if (entry.op != nullptr || entry.value.op() != Op::Constant) return nullptr;
  const Tensor& tensor = entry.value.get<Tensor>();
  return tensor.type().elements() <= kMostCompared ? &tensor : nullptr;
}

/// Of a node's first result, or of a small constant.
size_t hash_of(const Entry& entry) {
  size_t hash = entry.op != nullptr ? std::hash<std::string_view>()(entry.op->name) : 0;
  const auto mix = [&](size_t part) { hash = (hash ^ (hash >> 29)) * 0x9E3779B97F4A7C15 + part; };
  for (Term operand : entry.operands) mix(operand.draft()[operand].hash);
  const Tensor* tensor = small_constant(entry);
  for (int64_t i = 0; tensor != nullptr && i < tensor->type().elements(); ++i) mix(tensor->bits(i));
  return hash;
}

/// Leaves the operands aside, and the labels, which only messages show.
bool is_same_step(const Entry& a, const Entry& b) {
  if (a.op != b.op || a.place != b.place || a.operands.size() != b.operands.size()) return false;
  if (a.op != nullptr) {
    return std::ranges::equal(a.attributes, b.attributes, [](const auto& ours, const auto& theirs) {
      return ours.first == theirs.first && (ours.first == "label" || ours.second == theirs.second);
    });
  }
  const Tensor *ours = small_constant(a), *theirs = small_constant(b);
  if (ours == nullptr || theirs == nullptr || ours->type() != theirs->type()) return false;
  for (int64_t i = 0; i < ours->type().elements(); ++i) {
    if (ours->bits(i) != theirs->bits(i)) return false;
  }
  return true;
}

bool are_computed_alike(const Entry& a, const Entry& b) {
  std::set<std::pair<size_t, size_t>> seen;
  for (std::vector<std::pair<const Entry*, const Entry*>> open = {{&a, &b}}; !open.empty();) {
    const auto [ours, theirs] = open.back();
    open.pop_back();
    if (!is_same_step(*ours, *theirs)) return false;
    for (size_t i = 0; i < ours->operands.size(); ++i) {
      const Term x = ours->operands[i], y = theirs->operands[i];
      if (x.id() != y.id() && seen.emplace(x.id(), y.id()).second)
        open.emplace_back(&x.draft()[x], &y.draft()[y]);
    }
  }
  return true;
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
  if (entry.op != nullptr || entry.value.op() != Op::Constant) entry.region = builder_.region();
  const bool is_unique = entry.op == nullptr && small_constant(entry) == nullptr;
  entry.hash = is_unique ? entries_.size() : hash_of(entry) + entry.place;
  entries_.push_back(std::move(entry));
  return {this, entries_.size() - 1};
}

Term Draft::input(const std::string& name, const ValueType& type) {
  check_shape(builder_, type.shape);
  const Value value = builder_.input({.name = name, .type = type.high(), .sizes = type.formulas()});
  inputs_.push_back(push({.value = value, .name = name}));
  entries_.back().region = kTopLevel;
  return inputs_.back();
}

Term Draft::constant(const Tensor& tensor) { return push({builder_.constant(tensor)}); }

Term Draft::constant(const Stored& stored) {
  if (!stored.refusal.empty()) fail(stored.refusal);
  if (!stored_.contains(&stored)) {
    stored_.emplace(&stored, push({.value = builder_.constant(stored.tensor),
                                   .is_stored = true,
                                   .narrow_bits = stored.narrow_bits}));
  }
  return stored_.at(&stored);
}

Term Draft::unpacked(Term bytes, const Dims& shape, int bits) {
  const auto [found, is_new] = unpacked_.try_emplace({bytes.id(), shape, bits});
  if (!is_new) return found->second;
  const Entry& packed = (*this)[bytes];
  const Tensor codes = unpack_nibbles(packed.value.get<Tensor>(), {DType::U8, shape}, bits);
  return found->second = push({.value = builder_.constant(codes),
                               .name = packed.name,
                               .is_stored = packed.is_stored});
}

std::vector<Term> Draft::add(std::string_view op, const std::vector<Term>& operands,
                             const AttributeValues& attributes) {
  const OpSpec& spec = find_op(op);
  check_numbers(spec, attributes);
  std::vector<Term> results;
  const std::optional<Term> earlier =
      finders_.empty() ? std::nullopt : find_finder({{}, &spec, operands, attributes});
  if (earlier) {
    for (size_t i = 0; i < (*this)[*earlier].results; ++i)
      results.emplace_back(this, earlier->id() + i);
    return results;
  }
  std::vector<Operand> lowered;
  lowered.reserve(operands.size());
  for (Term operand : operands) {
    const Entry& entry = (*this)[operand];
    lowered.push_back({entry.name.empty() ? "" : quote(shortened(entry.name)), entry.value});
  }
  const size_t found = control_.found.size();
  const std::vector<Value> values = lower(builder_, spec, lowered, attributes);
  results.reserve(values.size());
  for (Value value : values) {
    results.push_back(push({value, &spec, operands, attributes, results.size(), values.size()}));
  }
  if (control_.found.size() > found) {
    finders_.emplace((*this)[results[0]].hash, results[0]);
    for (Term result : results) note_origins(result);
  }
  return results;
}

std::optional<Term> Draft::find_finder(const Entry& node) const {
  std::optional<Term> oldest;
  for (auto [each, end] = finders_.equal_range(hash_of(node)); each != end; ++each) {
    const Term term = each->second;
    const Entry& finder = (*this)[term];
    if (oldest && oldest->id() < term.id()) continue;
    if (control_.encloses(finder.region, builder_.region()) && are_computed_alike(finder, node))
      oldest = term;
  }
  return oldest;
}

void Draft::note_origins(Term term) {
  const auto note = [&](const Size& size, std::optional<int64_t> axis) {
    const std::vector<std::string> dims = control_.found_in(size);
    if (dims.size() != 1 || size != control_.size_of(dims[0])) return;
    for (auto [each, end] = origins_.equal_range(dims[0]); each != end; ++each) {
      if (control_.encloses((*this)[each->second.term].region, builder_.region())) return;
    }
    origins_.emplace(dims[0], Origin{term, axis});
  };
  const Value value = (*this)[term].value;
  if (value.op() == Op::Size) note(value.get<SizeAttributes>().size, {});
  for (int64_t axis = 0; axis < term.rank(); ++axis) note(term.shape()[axis], axis);
}

void Draft::require_because(const Condition& condition,
                            const std::function<std::string()>& reason) {
  builder_.require(condition, reason);
  if (control_.empty() || surely(condition)) return;
  if (builder_.region() == kTopLevel && control_.found_in(condition.left).empty() &&
      control_.found_in(condition.right).empty()) {
    return;
  }
  add_guard({condition.formula(), builder_.names().empty() ? "" : builder_.names()[0], reason()});
}

void Draft::add_guard(Requirement requirement) {
  if (guarded_.emplace(builder_.region(), requirement.holds.text()).second)
    guards_.push_back({builder_.region(), std::move(requirement)});
}

std::optional<int64_t> Draft::bound(const std::string& value, std::optional<int64_t> axis) {
  auto found = axis ? bounds_.find(cat(value, '.', *axis)) : bounds_.end();
  if (found == bounds_.end()) found = bounds_.find(value);
  if (found == bounds_.end()) return std::nullopt;
  used_bounds_.insert(found->first);
  return found->second;
}

void Draft::forget_formulas() {
  if (!granted_in_region_) return;
  size_folder_.forget();
  granted_in_region_ = builder_.region() != kTopLevel;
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
  const size_t known = control_.guards.size();
  Shape shape = detc::common_shape(builder_, a, b);
  for (size_t i = known; i < control_.guards.size(); ++i) add_guard(control_.guards[i].requirement);
  return shape;
}

void Draft::set_source(Source source) {
  source_ = std::move(source);
  builder_.set_names({source_.label != nullptr ? *source_.label : ""});
}

const std::string* Draft::input_behind(Term term) {
  const std::optional<int64_t> input = folder_.input_behind((*this)[term].value);
  if (input) return &(*this)[inputs_[*input]].name;
  static const std::string kNoName;
  return is_behind_control((*this)[term].value) ? &kNoName : nullptr;
}

bool Draft::is_behind_control(Value value) {
  if (control_.regions.empty()) return false;
  while (std::ssize(behind_control_) <= value.id()) {
    const Node& node = builder_.node(static_cast<NodeId>(behind_control_.size()));
    const auto is_behind = [&](NodeId operand) -> bool { return behind_control_[operand]; };
    // A check that a run may not reach must not fail while a constant is computed.
    const bool may_be_skipped = node.op == Op::Check && node.region != kTopLevel;
    behind_control_.push_back(is_control(node.op) || may_be_skipped ||
                              std::ranges::any_of(node.operands, is_behind));
  }
  return behind_control_[value.id()];
}

Tensor Draft::compute(Term term, std::string_view what) {
  if (!is_constant(term)) refuse_range(term, what, "known while compiling");
  const std::optional<Tensor> tensor = folder_.compute((*this)[term].value);
  if (!tensor) fail("a value that it needs while compiling takes too much work to compute");
  return *tensor;
}

std::optional<Tensor> Draft::peek(Term term) {
  constexpr int64_t kMostElements = 1 << 16;
  if (!is_constant(term) || input_behind(term) != nullptr ||
      term.elements().fixed() > kMostElements)
    return std::nullopt;
  return folder_.compute((*this)[term].value, 0.25);
}

std::optional<std::vector<Number>> Draft::numbers(Term term) {
  if (input_behind(term) != nullptr) return std::nullopt;
  return size_folder_.compute((*this)[term].value, [&](const Condition& condition) {
    if (!maybe(condition)) return false;
    require(condition, "the model's arithmetic on sizes would round, wrap or divide by zero");
    granted_in_region_ |= builder_.region() != kTopLevel && !surely(condition);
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
