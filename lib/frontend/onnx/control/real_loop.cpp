#include "frontend/onnx/control/real_loop.h"

#include <ranges>
#include <utility>

#include "frontend/onnx/control/counters.h"
#include "frontend/onnx/control/unrolling.h"
#include "frontend/onnx/draft/patterns.h"
#include "frontend/ops/call.h"
#include "support/printable.h"

namespace detc::onnx {
namespace {

/// With more, the formula of a counter could pass the limit on sizes.
constexpr int64_t kMostTurnsOfFormulas = 1 << 23;
/// Of branches in branches, each of which doubles the work.
constexpr int kDeepestBranch = 6;

/// Whether an output of the body is one of its inputs, or a copy by Identity nodes.
bool gives_back(const Body& body, size_t input, size_t output) {
  if (input >= body.inputs.size()) return false;
  const std::string* name = &body.outputs[output].name;
  for (size_t step = 0; step < kMostSteps && *name != body.inputs[input].name; ++step) {
    const auto copy = std::ranges::find_if(body.operations, [&](const Operation& node) {
      return node.outputs.size() == 1 && node.inputs.size() == 1 && node.outputs[0] == *name;
    });
    if (copy == body.operations.end() || copy->op != OpName{"", "Identity", ""}) break;
    name = copy->inputs.data();
  }
  return *name == body.inputs[input].name;
}

/// A `bool` scalar in a form that the reader need not measure, if it has a formula.
Term plainly(Term flag) {
  const std::optional<Size> known = formula_of(flag);
  return known ? holds(flag.draft(), *known >= 1) : flag;
}

bool is_bounded(const std::optional<Size>& count) { return count && count->high() != kMostTurns; }

/// Where the dimension is one that a branch sets, its size after the "then" or the "else" branch.
std::optional<Size> size_after_branch(const ControlFlow& control, const std::string& dim,
                                      bool taken) {
  const auto home = control.homes.find(dim);
  if (home == control.homes.end() || home->second == kTopLevel ||
      control[home->second].kind != Region::Kind::Then)
    return std::nullopt;
  const std::vector<DimFlow>& flows = control[home->second + (taken ? 0 : 1)].flows;
  const auto flow = std::ranges::find(flows, dim, &DimFlow::dim);
  return flow != flows.end() ? std::optional(flow->next) : std::nullopt;
}

/// Adds to `sizes` what branches on them set. Nothing if the formula needs more than that.
std::optional<int64_t> value_at(const ControlFlow& control, const Formula& formula,
                                DimValues& sizes, int depth = 0) {
  for (const std::string& dim : formula.names()) {
    if (sizes.contains(dim)) continue;
    if (depth == kDeepestBranch || !size_after_branch(control, dim, true)) return std::nullopt;
    const Size& condition = control[control.homes.at(dim)].condition;
    std::optional<int64_t> value = value_at(control, condition.formula(), sizes, depth + 1);
    if (!value) return value;
    const Size size = *size_after_branch(control, dim, *value != 0);
    value = value_at(control, size.formula(), sizes, depth + 1);
    if (!value) return value;
    sizes[dim] = *value;
  }
  return formula.evaluate(sizes);
}

/// Whether a turn of `loop` with these sizes may enter a region that lies in it. Adds to `sizes`
/// the last turn of each counted loop on the way.
bool may_enter(const ControlFlow& control, RegionId loop, RegionId id, DimValues& sizes) {
  if (id == loop) return true;
  const Region& region = control[id];
  if (!may_enter(control, loop, region.parent, sizes)) return false;
  const std::optional<int64_t> times =
      value_at(control, (region.is_loop() ? region.count : region.condition).formula(), sizes);
  if (region.is_loop() && region.condition == 1 && times > 0 && times < kMostTurns)
    sizes[region.turn] = *times - 1;
  return times != 0;
}

std::string describe(const Datum& datum) {
  if (const auto* term = std::get_if<Term>(&datum)) return cat(term->type());
  return std::holds_alternative<std::monostate>(datum) ? "an empty optional" : "a sequence";
}

}  // namespace

RealLoop::RealLoop(const Site& site, const Turns& turns, const RandomStreams::Position& first_draw,
                   bool may_unroll, bool may_peel)
    : site_(site),
      draft_(site.draft()),
      streams_(site.surroundings().streams()),
      turns_(turns),
      first_draw_(first_draw),
      start_(streams_.position()),
      may_unroll_(may_unroll),
      may_peel_(may_peel),
      count_(turns.count),
      parts_(turns.state.size()) {
  for (size_t i = 0; i < parts_.size(); ++i) {
    draft_.spend(static_cast<double>(turns.body->operations.size()) / 1024);
    parts_[i].stays = gives_back(*turns.body, i + (turns.numbered ? 1 : 0), i);
  }
  if (!turns.conditional) return;
  const Term flag = condition_of(first(0));
  const std::optional<Size> known = formula_of(flag);
  const Size starts = known ? *known : measured(flag, 1);
  condition_ = holds(draft_, starts >= 1);
  if (!parts_[0].stays || !count_) return;
  *count_ *= starts;
  condition_.reset();
}

bool RealLoop::is_carried(size_t part) const {
  return !is_condition(part) && !parts_[part].stays && std::holds_alternative<Term>(first(part));
}

std::string RealLoop::name_of(size_t output) const {
  if (!turns_.names[output].empty()) return turns_.names[output];
  return cat(*draft_.source().stem, '/', turns_.body->outputs[output].name);
}

std::string RealLoop::name_of_stack(size_t output) const {
  return name_of(output) + (turns_.done > 0 ? "/rest" : "");
}

bool RealLoop::is_invariant(const Size& size) const {
  return !draft_.control().is_set_in(loop_->region(), size);
}

bool RealLoop::could_unroll() const {
  if (!may_unroll_) return false;
  if (!condition_) return count_->is_fixed() && count_->fixed() <= kMostUnrolled;
  if (outputs_.empty()) return true;
  const auto* goes_on = std::get_if<Term>(outputs_.data());
  const std::string* input = goes_on != nullptr ? draft_.input_behind(*goes_on) : nullptr;
  return input == nullptr || input->empty();
}

Data RealLoop::probe() {
  lower_body();
  loop_.reset();
  streams_.move_to(start_);
  return outputs_;
}

RealLoop::Verdict RealLoop::lower() {
  Verdict verdict = Verdict::Unroll;
  const std::shared_ptr<void> leave(nullptr, [&](void*) {
    loop_.reset();
    if (verdict != Verdict::Made) streams_.move_to(start_);
  });
  return verdict = settle();
}

RealLoop::Verdict RealLoop::settle() {
  for (bool learned = true; learned;) {
    const auto take_back = site_.surroundings().checkpoint();
    lower_body();
    if (has_failed(outputs_)) throw Blocked();
    if (const std::optional<std::string> change = change_of_kind()) {
      if (may_peel_ && !could_unroll()) return Verdict::Peel;
      if (count_ && !count_->is_fixed() && draft_.control().found_in(*count_).empty()) {
        draft_.refuse_range(size_scalar(draft_, DType::I64, *count_), *change + ", so the count",
                            "fixed");
      }
      fail(*change, ", which only a loop with a fixed count can do");
    }
    if (may_peel_ && stretches_from_one()) return Verdict::Peel;
    const RandomStreams::Position& end = streams_.position();
    const bool draws_now = !draws_ && (end.planned != start_.planned || !end.counts_as(start_));
    draws_ |= draws_now;
    // While a size that changes is taken as fixed, a condition on it seems constant.
    learned = learn_sizes() || learn_turns() || draws_now;
    if (learned) take_back();
  }
  if (could_unroll() && is_better_unrolled()) return Verdict::Unroll;
  finish();
  return Verdict::Made;
}

void RealLoop::lower_body() {
  loop_.reset();
  streams_.move_to(start_);
  std::vector<Term> tables;
  tables.reserve(turns_.scanned.size());
  for (Term whole : turns_.scanned)
    tables.push_back(slice_axis(whole, 0, turns_.done, turns_.done + *count_));
  const Term drawn = draws_ ? streams_.counted_at(start_) : Term();
  loop_.emplace(draft_, count_, condition_);
  Data inputs;
  if (turns_.numbered)
    inputs.emplace_back(size_scalar(draft_, DType::I64, loop_->turn() + turns_.done));
  for (size_t i = 0; i < parts_.size(); ++i) inputs.push_back(parts_[i].given = enter(i));
  if (draws_) streams_.move_to({start_.planned, counter_ = loop_->carry("draws", drawn)});
  for (Term table : tables) inputs.emplace_back(loop_->scan(table));
  outputs_ = site_.surroundings().run(*turns_.body, inputs, "");
}

Datum RealLoop::enter(size_t part) {
  Part& own = parts_[part];
  if (is_condition(part)) return filled(draft_, std::get<Term>(first(part)).type(), 1);
  if (own.stays || std::holds_alternative<std::monostate>(first(part))) return first(part);
  if (!is_carried(part)) return Pile{{}, std::make_shared<char>()};
  const Term start = std::get<Term>(first(part));
  Term state = loop_->carry(name_of(part), start, own.axes);
  own.inside = state;
  // With this size, the last row of a state that grows has size 1, and so it broadcasts.
  for (const int64_t axis : own.nonempty)
    state = slice_axis(state, axis, 0, max(state.size(axis), 1));
  if (!own.step) return state;
  const Size value = *formula_of(start) + loop_->turn() * *own.step;
  return reshape(size_scalar(draft_, start.dtype(), value), start.shape());
}

std::optional<std::string> RealLoop::change_of_kind() const {
  for (size_t i = turns_.conditional ? 1 : 0; i < parts_.size(); ++i) {
    const Datum &given = parts_[i].given, &next = outputs_[i];
    bool is_alike = given.index() == next.index();
    if (is_alike && std::holds_alternative<Term>(given)) {
      const Term a = std::get<Term>(given), b = std::get<Term>(next);
      is_alike = a.dtype() == b.dtype() && a.rank() == b.rank();
    } else if (const auto* pile = std::get_if<Pile>(&given); pile != nullptr) {
      if (!is_alike || pile->before != std::get<Pile>(next).before)
        return cat("a turn does more to the sequence ", quote(name_of(i)), " than append to it");
    }
    if (!is_alike) {
      return cat("a turn makes ", quote(name_of(i)), " from ", describe(given), " into ",
                 describe(next));
    }
  }
  return std::nullopt;
}

/// A size that may change does not broadcast, even where it is 1.
bool RealLoop::stretches_from_one() const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!is_carried(i)) continue;
    const Term state = std::get<Term>(parts_[i].inside), next = std::get<Term>(outputs_[i]);
    for (int64_t axis = 0; axis < state.rank(); ++axis) {
      if (state.size(axis) == 1 && next.size(axis) != 1 && !is(next, {"concat"})) return true;
    }
  }
  return false;
}

bool RealLoop::learn_sizes() {
  bool learned = false;
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!is_carried(i)) continue;
    const Term state = std::get<Term>(parts_[i].inside), next = std::get<Term>(outputs_[i]);
    for (int64_t axis = 0; axis < state.rank(); ++axis) {
      if (next.size(axis).low() < 1) learned |= parts_[i].nonempty.erase(axis) > 0;
      if (state.size(axis) == next.size(axis) || !parts_[i].axes.insert(axis).second) continue;
      if (state.size(axis).low() >= 1 && next.size(axis).low() >= 1)
        parts_[i].nonempty.insert(axis);
      if (next.size(axis).high() <= state.size(axis).high()) parts_[i].shrinking.insert(axis);
      learned = true;
    }
  }
  return learned;
}

bool RealLoop::learn_turns() {
  if (std::exchange(knows_turns_, true)) return false;
  Counters counters(draft_, loop_->region());
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!is_carried(i) || !parts_[i].axes.empty()) continue;
    parts_[i].step = counters.add(std::get<Term>(first(i)), std::get<Term>(parts_[i].inside),
                                  std::get<Term>(outputs_[i]));
  }
  const Counters::Limit limit =
      condition_ ? counters.limit(condition_of(outputs_[0])) : Counters::Limit();
  if (limit.turns) count_ = count_ ? min(*count_, *limit.turns) : *limit.turns;
  bool learned = limit.turns.has_value();
  if (limit.is_exact && count_) {
    *count_ *= *formula_of(*condition_);
    condition_.reset();
    learned = true;
  }
  for (Part& part : parts_) {
    if (!is_bounded(count_) || (count_->high() > kMostTurnsOfFormulas && !has_open_end(*count_)))
      part.step.reset();
    learned |= part.step.has_value();
  }
  return learned;
}

/// Also where only unrolling gives the state static sizes.
bool RealLoop::is_better_unrolled() const {
  if (condition_) return false;
  if (count_->fixed() <= kShortLoop) return true;
  for (size_t i = 0; i < parts_.size(); ++i) {
    for (const int64_t axis : parts_[i].axes) {
      if (!growth(i, axis)) return true;
    }
  }
  return fails_in_some_turn();
}

/// What a lowering requires of a size that changes, it may not require of any one value of it.
bool RealLoop::fails_in_some_turn() const {
  const ControlFlow& control = draft_.control();
  // Each dimension's first size, and what a turn adds to it.
  std::map<std::string, std::pair<int64_t, int64_t>> lines = {
      {control[loop_->region()].turn, {0, 1}}};
  // One size of each range stands for all, since unrolling is right at any.
  DimValues sample;
  for (const auto& [name, range] : draft_.ranges()) {
    sample[name] = std::max(range.low, std::min<int64_t>(range.high, kMostUnrolled));
    lines[name] = {sample[name], 0};
  }
  for (size_t i = 0; i < parts_.size(); ++i) {
    for (const int64_t axis : parts_[i].axes) {
      const Size start = std::get<Term>(first(i)).size(axis), step = *growth(i, axis);
      const std::string dim = control.found_in(std::get<Term>(parts_[i].inside).size(axis))[0];
      if (control.found_in(start).empty() && control.found_in(step).empty())
        lines[dim] = {start.at(sample), step.at(sample)};
    }
  }
  const auto is_found = [&](const std::string& dim) { return control.found.contains(dim); };
  for (const auto& [region, requirement] : std::views::reverse(control.guards)) {
    if (region < loop_->region()) break;
    if (!control.encloses(loop_->region(), region)) continue;
    // What is the same in each turn is no better for being unrolled.
    if (std::ranges::none_of(requirement.holds.names(), is_found)) continue;
    for (int64_t turn = 0; turn < count_->fixed(); ++turn) {
      draft_.spend(1.0 / 256);
      DimValues sizes;
      for (const auto& [dim, line] : lines) sizes[dim] = line.first + turn * line.second;
      if (!may_enter(control, loop_->region(), region, sizes)) continue;
      const std::optional<int64_t> holds = value_at(control, requirement.holds, sizes);
      if (!holds) break;
      if (*holds == 0) return true;
    }
  }
  return false;
}

std::optional<Size> RealLoop::growth(size_t part, int64_t axis) const {
  const Size step =
      std::get<Term>(outputs_[part]).size(axis) - std::get<Term>(parts_[part].given).size(axis);
  return is_invariant(step) ? std::optional(step) : std::nullopt;
}

std::optional<int64_t> RealLoop::most_growth(const Size& now, const Size& next, int depth) const {
  // A size that may change is open, so a step that is not does not grow with one.
  if (!has_open_end(next - now)) return (next - now).high();
  const ControlFlow& control = draft_.control();
  const std::vector<std::string> dims = control.found_in(next);
  if (dims.size() != 1 || depth == kDeepestBranch) return std::nullopt;
  const Size rest = next - control.size_of(dims[0]);
  int64_t most = 0;
  for (const bool taken : {true, false}) {
    const std::optional<Size> size = size_after_branch(control, dims[0], taken);
    if (!size || !rest.is_fixed()) return std::nullopt;
    const std::optional<int64_t> own = most_growth(now, *size + rest, depth + 1);
    if (!own) return std::nullopt;
    most = std::max(most, *own);
  }
  return most;
}

std::optional<Size> RealLoop::inferred_bound(size_t part, int64_t axis) const {
  Size start = std::get<Term>(first(part)).size(axis);
  const Size now = std::get<Term>(parts_[part].given).size(axis);
  const Size next = std::get<Term>(outputs_[part]).size(axis), step = next - now;
  if (is_invariant(next)) return max(start, next);
  if (surely(next <= now)) return start;
  if (!has_open_end(next)) return max(start, next.high());
  if (is_bounded(count_) && is_invariant(step)) return start + *count_ * max(step, 0);
  if (const std::optional<int64_t> most = most_growth(now, next); most && is_bounded(count_))
    return start + *count_ * *most;
  // As a selection from the state does. Should a later turn lengthen it, the run says so.
  const bool shrinks = parts_[part].shrinking.contains(axis) && !surely(now < next);
  return shrinks ? std::optional(start) : std::nullopt;
}

void RealLoop::bound_state() {
  for (size_t i = 0; i < parts_.size(); ++i) {
    for (const int64_t axis : parts_[i].axes) {
      std::optional<Size> most = draft_.bound(name_of(i), axis);
      if (!most) most = inferred_bound(i, axis);
      if (!most) {
        fail("axis ", axis, " of ", quote(name_of(i)), " changes from turn to turn, and no bound ",
             "follows from the graph",
             hint("give one with --bound ", shell_quote(cat(name_of(i), '.', axis, "=N"))));
      }
      loop_->bound(std::get<Term>(parts_[i].inside), axis, max(*most, 1));
    }
  }
}

DraftLoop::Row RealLoop::row_of(size_t output, Term value) const {
  const std::string name = name_of(output);
  if (!condition_ && is_bounded(count_)) return {value};
  const std::optional<int64_t> bound = draft_.bound(name, 0);
  // A run that passes the bound advises this flag, so it overrules the other.
  if (const auto own = draft_.bound(name_of_stack(output), 0)) return {value, own};
  if (!bound && !is_bounded(count_)) {
    fail("the size of ", quote(name),
         " is the number of turns, which depends on data and has no bound",
         hint("give one with --bound ", shell_quote(name + ".0=N")));
  }
  if (bound && *bound <= turns_.done) {
    fail("--bound ", quote(name), " is ", *bound, ", and must be above ", turns_.done);
  }
  return {value, bound ? std::optional(*bound - turns_.done) : bound};
}

void RealLoop::finish() {
  bound_state();
  std::vector<Term> next;
  std::vector<size_t> carried, stacked;
  std::vector<DraftLoop::Row> rows;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto* pile = std::get_if<Pile>(&outputs_[i]);
    if (i < parts_.size() && is_carried(i)) {
      carried.push_back(i);
      next.push_back(std::get<Term>(outputs_[i]));
    } else if (i >= parts_.size() ? !turns_.names[i].empty()
                                  : !parts_[i].stays && pile != nullptr && !pile->blocks.empty()) {
      stacked.push_back(i);
      rows.push_back(row_of(i, i < parts_.size() ? concat(pile->blocks, 0)
                                                 : tensor_of(outputs_[i], "a scan output")));
    }
  }
  const RandomStreams::Position end = streams_.position();
  if (draws_) next.push_back(*end.counted + (end.planned - start_.planned));
  const std::optional<Term> goes_on =
      condition_ ? std::optional(plainly(condition_of(outputs_[0]))) : std::nullopt;
  results_ = turns_.state;
  results_.resize(outputs_.size());
  if (next.empty() && rows.empty()) return;

  const std::vector<Term> terms = loop_->finish(next, rows, goes_on);
  for (size_t i = 0; i < carried.size(); ++i)
    results_[carried[i]] = last_state(carried[i], terms[i]);
  for (size_t i = 0; i < stacked.size(); ++i) {
    const Term stack = terms[next.size() + i];
    draft_.set_name(stack, name_of_stack(stacked[i]));
    results_[stacked[i]] = stacked[i] < parts_.size() ? Datum(last_pile(stacked[i], stack)) : stack;
  }
  if (!count_ || has_only_turns(draft_, *count_))
    site_.surroundings().unrolling().offer(site_.operation(), terms[0], could_unroll());
  if (draws_) finish_draws(end, terms[carried.size()]);
}

/// With the sizes and the value that a count tells.
Term RealLoop::last_state(size_t part, Term result) const {
  const Term start = std::get<Term>(first(part));
  // A run that passes a bound names the result.
  if (turns_.names[part].empty() && !parts_[part].axes.empty())
    draft_.set_name(result, name_of(part));
  if (condition_ || !is_bounded(count_)) return result;
  if (const std::optional<int64_t> step = parts_[part].step) {
    return reshape(size_scalar(draft_, start.dtype(), *formula_of(start) + *count_ * *step),
                   start.shape());
  }
  // A run may pass such a bound, and must then name the result and no step before it.
  const auto has_lower_bound = [&](int64_t axis) {
    const std::optional<int64_t> given = draft_.bound(name_of(part), axis);
    const std::optional<Size> needed = inferred_bound(part, axis);
    return given && (!needed || *given < needed->high());
  };
  if (std::ranges::any_of(parts_[part].axes, has_lower_bound)) return result;
  for (const int64_t axis : parts_[part].axes) {
    const Size next = std::get<Term>(outputs_[part]).size(axis);
    if (const std::optional<Size> step = growth(part, axis)) {
      result = slice_axis(result, axis, 0, start.size(axis) + *count_ * *step);
    } else if (is_invariant(next) && surely(*count_ >= 1)) {
      result = slice_axis(result, axis, 0, next);
    }
  }
  return result;
}

Pile RealLoop::last_pile(size_t part, Term stack) const {
  Pile pile = as_pile(first(part));
  Shape shape(stack.shape().begin() + 1, stack.shape().end());
  shape[0] *= stack.size(0);
  pile.blocks.push_back(reshape(stack, shape));
  return pile;
}

/// The draws of a loop are planned if it has a count that the ranges decide, and the same number in
/// each turn.
void RealLoop::finish_draws(const RandomStreams::Position& end, Term counter) {
  const Size each = end.planned - start_.planned;
  if (!condition_ && has_only_turns(draft_, *count_) && is_invariant(each)) {
    const bool counts_more = end.counted->id() != counter_.id();
    return streams_.move_to(
        {start_.planned + *count_ * each, counts_more ? counter - *count_ * each : start_.counted});
  }
  // Were it unrolled at some sizes, its draws would be planned there.
  if (is_in_branch_on_data(draft_)) site_.surroundings().unrolling().wish(counter, true);
  const Size peeled = start_.planned - first_draw_.planned;
  streams_.move_to({first_draw_.planned, peeled == 0 ? counter : counter + peeled});
}

}  // namespace detc::onnx
