#include "frontend/onnx/control/choice.h"

#include "frontend/onnx/control/counters.h"
#include "frontend/onnx/control/random_streams.h"
#include "frontend/onnx/control/unrolling.h"

namespace detc::onnx {
namespace {

constexpr std::string_view kCondition = "the condition";

Data run_branch(const Site& site, bool taken) {
  return site.surroundings().run(site.body(taken ? "then_branch" : "else_branch"), {},
                                 taken ? "then" : "else");
}

/// An If whose condition is open until a run.
class Choice {
 public:
  /// `formula` is that of the condition, if it has one.
  Choice(const Site& site, Term flag, const std::optional<Size>& formula)
      : site_(site),
        draft_(site.draft()),
        streams_(site.surroundings().streams()),
        flag_(formula ? holds(draft_, *formula >= 1) : flag),
        on_sizes_(formula && has_only_turns(draft_, *formula) ? formula : std::nullopt),
        start_(streams_.position()) {}

  Data lower() && {
    const auto take_back = site_.surroundings().checkpoint();
    branches_.emplace(flag_);
    for (const bool taken : {true, false}) lower_branch(taken);
    if (then_.fault && else_.fault) {
      branches_.reset();
      draft_.require(Size(1) <= 0, "neither branch can run: ", *then_.fault, "\n", *else_.fault);
    }
    const bool has_fault = then_.fault || else_.fault;
    if (on_sizes_ &&
        (has_fault || (draft_.control().found_in(*on_sizes_).empty() && !can_join()))) {
      branches_.reset();
      take_back();
      streams_.move_to(start_);
      if (!has_fault) return run_branch(site_, draft_.decide(*on_sizes_ >= 1, kCondition));
      draft_.require(same_size(*on_sizes_, then_.fault ? 0 : 1), reason());
      return run_branch(site_, !then_.fault);
    }
    if (has_fault) make_branch_fail();
    return join();
  }

 private:
  struct Branch {
    Data results;
    RandomStreams::Position end;
    /// Why no run can take it.
    std::optional<std::string> fault;
  };

  void lower_branch(bool taken) {
    Branch& branch = taken ? then_ : else_;
    branches_->enter(taken);
    streams_.move_to({taken || on_sizes_ ? start_.planned : then_.end.planned, start_.counted});
    const auto take_back = site_.surroundings().checkpoint();
    branch.results = run_branch(site_, taken);
    branch.end = streams_.position();
    if (!has_failed(branch.results) || !branches_->is_impossible(taken)) return;
    const std::vector<std::string> problems = take_back();
    branch.fault =
        problems.empty() ? "its sizes do not fit" : problems[0].substr(0, problems[0].find('\n'));
  }

  std::string reason() const {
    return cat(
        "its \"", then_.fault ? "then" : "else",
        "\" branch cannot run at the compiled sizes: ", then_.fault ? *then_.fault : *else_.fault);
  }

  bool can_join() const {
    const auto is_alike = [](const Datum& a, const Datum& b) {
      const auto *x = std::get_if<Term>(&a), *y = std::get_if<Term>(&b);
      return x != nullptr && y != nullptr && x->dtype() == y->dtype() && x->rank() == y->rank();
    };
    return std::ranges::equal(then_.results, else_.results, is_alike);
  }

  bool is_outer(const Size& size) const {
    return !draft_.control().is_set_in(branches_->region(true), size) &&
           !draft_.control().is_set_in(branches_->region(false), size);
  }

  /// Gives it results like the other's, which depend on a measure that fails a guard.
  void make_branch_fail() {
    const bool taken = then_.fault.has_value();
    branches_->enter(taken);
    const Size truth = measured(flag_, 1);
    draft_.require(same_size(truth, taken ? 0 : 1), reason());
    Data results;
    for (const Datum& other : (taken ? else_ : then_).results) {
      ValueType type = tensor_of(other, "a branch's output").type();
      for (Size& size : type.shape) size = is_outer(size) ? size : size.low();
      results.emplace_back(broadcast(size_scalar(draft_, type.dtype, truth), type.shape));
    }
    (taken ? then_ : else_).results = std::move(results);
  }

  Data join() {
    if (then_.results.size() != else_.results.size())
      fail("its branches have different numbers of outputs");
    std::vector<std::string> names;
    std::vector<Term> ours, theirs;
    for (size_t i = 0; i < then_.results.size(); ++i) {
      names.push_back(site_.wants(i) ? site_.output_name(i) : cat("output ", i));
      ours.push_back(tensor_of(then_.results[i], "a branch's output"));
      theirs.push_back(tensor_of(else_.results[i], "a branch's output"));
    }
    const bool counts = !then_.end.counts_as(start_) || !else_.end.counts_as(start_);
    if (counts) {
      names.emplace_back("draws");
      ours.push_back(streams_.counted_at(then_.end));
      theirs.push_back(streams_.counted_at(else_.end));
    }
    if (names.empty()) return {};
    const std::vector<Term> terms = branches_->join(names, ours, theirs);
    Unrolling& unrolling = site_.surroundings().unrolling();
    streams_.move_to({on_sizes_ ? chosen(then_.end.planned, else_.end.planned) : else_.end.planned,
                      counts ? terms.back() : start_.counted});
    Data results(terms.begin(), terms.end() - (counts ? 1 : 0));
    if (!on_sizes_) {
      // A condition that is constant in each turn of an unrolled loop counts only one branch's
      // draws.
      if (else_.end.planned != start_.planned) unrolling.wish(flag_, true);
      return results;
    }
    unrolling.offer(site_.operation(), terms[0], true);
    for (size_t i = 0; i < results.size(); ++i) {
      if (const std::optional<Term> sizes = chosen(ours[i], theirs[i])) results[i] = *sizes;
    }
    return results;
  }

  Size chosen(const Size& a, const Size& b) const { return a == b ? a : b + (a - b) * *on_sizes_; }

  /// Integers that have formulas in both branches keep them.
  std::optional<Term> chosen(Term a, Term b) const {
    const std::optional<Shape> ours = formulas_of(a), theirs = formulas_of(b);
    if (!ours || !theirs || a.type() != b.type()) return std::nullopt;
    Shape sizes;
    for (size_t i = 0; i < ours->size(); ++i) {
      const Size &x = (*ours)[i], &y = (*theirs)[i];
      if (!is_outer(x) || !is_outer(y)) return std::nullopt;
      sizes.push_back(max(chosen(x, y), std::min(x.low(), y.low())));
    }
    return cast(reshape(size_list(draft_, sizes), a.shape()), a.dtype());
  }

  const Site& site_;
  Draft& draft_;
  RandomStreams& streams_;
  Term flag_;
  /// The condition, if it depends on nothing but ranges and turns.
  std::optional<Size> on_sizes_;
  RandomStreams::Position start_;
  std::optional<DraftBranches> branches_;
  Branch then_, else_;
};

/// Nothing if the sizes that the model is imported for leave it open.
std::optional<bool> likely_answer(Draft& draft, const Size& formula) try {
  return draft.decide(formula >= 1, kCondition);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Data lower_choice(const Site& site) {
  Draft& draft = site.draft();
  const Term flag = condition_of(site[0]);
  if (draft.is_constant(flag) && draft.input_behind(flag) == nullptr)
    return run_branch(site, site.known_flag(flag, kCondition));
  std::optional<Size> formula;
  if (const auto numbers = draft.numbers(flag)) formula = size_of_number(numbers->front());
  if (formula && formula->low() == formula->high()) return run_branch(site, formula->low() != 0);
  if (formula && site.surroundings().unrolling().unrolls(site.operation())) {
    if (const std::optional<bool> taken = likely_answer(draft, *formula))
      return run_branch(site, *taken);
  }
  return Choice(site, flag, formula).lower();
}

}  // namespace detc::onnx
