#include "frontend/onnx/draft/regions.h"

#include <utility>

#include "frontend/control/measure.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

Value value_of(Term term) { return term.draft()[term].value; }

const std::string& node_name(const Draft& draft) { return *draft.source().stem; }

Size truth(Term flag) { return truth_of(value_of(flag), node_name(flag.draft()) + ".condition"); }

void leave(Draft& draft, RegionId outside) {
  draft.builder().set_region(outside);
  draft.forget_formulas();
}

std::vector<Term> push_results(Draft& draft, Control control, std::vector<Term> operands,
                               const std::vector<Value>& values) {
  const auto shared = std::make_shared<const Control>(std::move(control));
  std::vector<Term> results;
  results.reserve(values.size());
  for (Value value : values) {
    check_shape(value.shape());
    results.push_back(draft.push({.value = value,
                                  .operands = std::exchange(operands, {}),
                                  .place = results.size(),
                                  .results = values.size(),
                                  .control = shared}));
  }
  for (Term result : results) draft.note_origins(result);
  return results;
}

}  // namespace

DraftBranches::DraftBranches(Term condition)
    : draft_(condition.draft()),
      condition_(condition),
      outside_(draft_.builder().region()),
      branches_(draft_.builder(), node_name(draft_), truth(condition)),
      then_(draft_.builder().region()) {}

DraftBranches::~DraftBranches() { leave(draft_, outside_); }

void DraftBranches::enter(bool taken) {
  draft_.forget_formulas();
  draft_.builder().set_region(taken ? then_ : then_ + 1);
}

bool DraftBranches::is_impossible(bool taken) const {
  return std::ranges::any_of(draft_.control().guards, [&](const Guard& guard) {
    return guard.region == (taken ? then_ : then_ + 1) && guard.requirement.holds == Formula(0);
  });
}

std::vector<Term> DraftBranches::join(const std::vector<std::string>& names,
                                      const std::vector<Term>& then,
                                      const std::vector<Term>& otherwise) {
  leave(draft_, outside_);
  std::vector<Value> values;
  values.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    values.push_back(branches_.join(names[i], value_of(then[i]), value_of(otherwise[i])));
  return push_results(draft_, {Control::Kind::If, {{then_, {}, then}, {then_ + 1, {}, otherwise}}},
                      {condition_}, values);
}

DraftLoop::DraftLoop(Draft& draft, const std::optional<Size>& count, std::optional<Term> condition)
    : draft_(draft),
      condition_(condition),
      outside_(draft.builder().region()),
      loop_(draft.builder(), node_name(draft), count.value_or(kMostTurns),
            condition ? truth(*condition) : 1),
      control_{.kind = condition ? Control::Kind::While : Control::Kind::Scan,
               .subgraphs = {{draft.builder().region()}},
               .count = count} {
  draft.note_origins(draft.push({draft.builder().size(turn())}));
}

DraftLoop::~DraftLoop() { leave(draft_, outside_); }

Term DraftLoop::add_parameter(Value value, Term source) {
  operands_.push_back(source);
  const Term parameter = draft_.push({value});
  draft_.note_origins(parameter);
  return control_.subgraphs[0].parameters.emplace_back(parameter);
}

Term DraftLoop::carry(const std::string& name, Term first,
                      const std::map<int64_t, int64_t>& bounds) {
  DETC_ASSERT(operands_.size() == control_.carried);
  for (const auto& [axis, most] : bounds) control_.bounds.push_back({control_.carried, axis, most});
  ++control_.carried;
  const Value state = loop_.carry(name, value_of(first), bounds);
  check_shape(state.shape());
  return add_parameter(state, first);
}

Term DraftLoop::scan(Term whole) {
  DETC_ASSERT(!condition_ && whole.size(0) == *control_.count);
  const ValueType row{whole.dtype(), drop_axes(whole.shape(), {0})};
  // As a Carried node, it counts as data even if `whole` is constant.
  return add_parameter(draft_.builder().add(Op::Carried, row, {draft_.builder().splat(row, 0)}),
                       whole);
}

std::vector<Term> DraftLoop::finish(std::vector<Term> next, const std::vector<Row>& rows,
                                    std::optional<Term> goes_on) {
  DETC_ASSERT(condition_.has_value() == goes_on.has_value());
  const size_t kept = next.size();
  if (goes_on) {
    carry(node_name(draft_), *condition_);
    next.push_back(*goes_on);
  }
  std::vector<Value> values;
  values.reserve(next.size() + rows.size());
  for (Term term : next) values.push_back(value_of(term));
  values = loop_.finish(values, goes_on ? truth(*goes_on) : 1);
  leave(draft_, outside_);
  for (const auto& [name, value, bound] : rows) {
    if (bound) control_.bounds.push_back({values.size(), 0, *bound});
    values.push_back(loop_.stack(name, value_of(value), bound));
    next.push_back(value);
  }
  control_.subgraphs[0].outputs = std::move(next);
  std::vector<Term> results = push_results(draft_, control_, operands_, values);
  if (goes_on) results.erase(results.begin() + static_cast<ptrdiff_t>(kept));
  return results;
}

}  // namespace detc::onnx
