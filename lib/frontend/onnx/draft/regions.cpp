#include "frontend/onnx/draft/regions.h"

#include <utility>

#include "frontend/control/measure.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

/// The limits on tensors do not count a dimension with this end.
constexpr int64_t kOpenEnd = kMaxElements + 1;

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
  draft_.builder().set_region(region(taken));
}

bool DraftBranches::is_impossible(bool taken) const {
  return std::ranges::any_of(draft_.control().guards, [&](const Guard& guard) {
    return guard.region == region(taken) && guard.requirement.holds == Formula(0);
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
  ControlFlow& control = draft.builder().control();
  if (!count || count->high() == kMostTurns || has_open_end(*count))
    control.found.at(control[region()].turn).range.high = kOpenEnd;
  draft.note_origins(draft.push({draft.builder().size(turn())}));
}

DraftLoop::~DraftLoop() { leave(draft_, outside_); }

Term DraftLoop::add_parameter(Value value, Term source) {
  operands_.push_back(source);
  const Term parameter = draft_.push({value});
  draft_.note_origins(parameter);
  return control_.subgraphs[0].parameters.emplace_back(parameter);
}

Term DraftLoop::carry(const std::string& name, Term first, const std::set<int64_t>& axes) {
  DETC_ASSERT(operands_.size() == control_.carried);
  std::map<int64_t, int64_t> bounds;
  for (const int64_t axis : axes) bounds[axis] = kOpenEnd;
  ++control_.carried;
  const Value state = loop_.carry(name, value_of(first), bounds);
  check_shape(state.shape());
  return add_parameter(state, first);
}

void DraftLoop::bound(Term state, int64_t axis, const Size& most) {
  const std::vector<Term>& parameters = control_.subgraphs[0].parameters;
  const size_t place = std::ranges::find(parameters, state.id(), &Term::id) - parameters.begin();
  control_.bounds.push_back({place, axis, most});
}

/// `Loop::stack` would refuse a count with an open end.
Size DraftLoop::turns(std::optional<int64_t> bound) {
  if (!condition_ && !bound) return *control_.count;
  if (const auto known = turns_.find(bound); known != turns_.end()) return known->second;
  const bool is_open = !control_.count || has_open_end(*control_.count);
  const int64_t most =
      std::min(is_open ? kOpenEnd : control_.count->high(), bound.value_or(kOpenEnd));
  ControlFlow& control = draft_.builder().control();
  const std::string dim =
      control.add_dim(node_name(draft_) + ".turns", {{0, std::max<int64_t>(most, 1)}}, region());
  return turns_[bound] = control.size_of(dim);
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
  for (const auto& [value, bound] : rows) {
    if (bound) control_.bounds.push_back({values.size(), 0, *bound});
    const ValueType type{value.dtype(), joined<Shape>({turns(bound)}, value.shape())};
    if (std::ranges::any_of(value.shape(), [&](const Size& size) {
          return draft_.control().is_set_in(region(), size);
        })) {
      fail("a turn puts out ", value.type(), ", whose shape may differ from turn to turn");
    }
    values.push_back(
        draft_.builder().add(Op::Stacked, type, {value_of(value)}, ExitAttributes{region()}));
    next.push_back(value);
  }
  control_.subgraphs[0].outputs = std::move(next);
  std::vector<Term> results = push_results(draft_, control_, operands_, values);
  if (goes_on) results.erase(results.begin() + static_cast<ptrdiff_t>(kept));
  return results;
}

bool has_open_end(const Size& size) {
  if (size.is_fixed()) return false;
  DimChoices dims{{}, size.dims()};
  for (auto& [name, range] : dims.ranges) range.high *= range.high > kMaxElements ? 2 : 1;
  return size.high() > kMaxElements || Size::of(size.formula(), dims).high() > size.high();
}

bool has_only_turns(const Draft& draft, const Size& size) {
  const ControlFlow& control = draft.control();
  return std::ranges::all_of(control.found_in(size), [&](const std::string& dim) {
    const RegionId home = control.homes.at(dim);
    return home != kTopLevel && control[home].turn == dim;
  });
}

bool is_in_branch_on_data(Draft& draft) {
  const ControlFlow& control = draft.control();
  for (RegionId id = draft.builder().region(); id != kTopLevel; id = control[id].parent) {
    if (!control[id].is_loop() && !has_only_turns(draft, control[id].condition)) return true;
  }
  return false;
}

}  // namespace detc::onnx
