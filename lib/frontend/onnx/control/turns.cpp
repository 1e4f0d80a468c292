#include "frontend/onnx/control/turns.h"

#include "frontend/json/nodes/bounds.h"
#include "frontend/onnx/control/counters.h"
#include "frontend/onnx/control/real_loop.h"
#include "frontend/onnx/control/unrolling.h"

namespace detc::onnx {
namespace {

/// The most turns that are unrolled for the types of the state to settle.
constexpr int64_t kMostPeeled = 2;

/// Unrolls the first turns, which may be none or all, and leaves the rest to a real loop.
class Unroller {
 public:
  Unroller(const Site& site, Turns turns)
      : site_(site),
        draft_(site.draft()),
        unrolling_(site.surroundings().unrolling()),
        first_draw_(site.surroundings().streams().position()),
        turns_(std::move(turns)),
        blocks_(turns_.names.size() - turns_.state.size()) {
    // Only its body tells whether a loop with a condition is counted.
    unrolls_ = unrolling_.unrolls(site.operation()) ||
               (turns_.count && surely(*turns_.count <= (turns_.conditional ? 1 : kShortLoop)));
  }

  Data lower() && {
    while (!is_over()) {
      if ((unrolls_ && can_unroll()) || !loop_over_rest()) unroll_turn();
    }
    Data results = turns_.state;
    if (std::ranges::all_of(blocks_, &std::vector<Term>::empty)) add_empty_blocks();
    for (const std::vector<Term>& blocks : blocks_)
      results.push_back(blocks.empty() ? Datum() : concat(blocks, 0));
    for (size_t i = 0; i < results.size(); ++i) accept_bounds(turns_.names[i], results[i]);
    return results;
  }

 private:
  /// A result may need a `--bound` at some sizes of the inputs and none at others, as in a list of
  /// sizes. So one on an axis that turns out not to depend on data is no error.
  void accept_bounds(const std::string& name, const Datum& result) {
    const auto* term = std::get_if<Term>(&result);
    if (term == nullptr || name.empty()) return;
    const Dims found = found_axes(draft_[*term].value);
    if (found.empty()) draft_.bound(name, std::nullopt);
    for (int64_t axis = 0; axis < term->rank(); ++axis) {
      if (std::ranges::count(found, axis) == 0 && draft_.bounds().contains(cat(name, '.', axis)))
        draft_.bound(name, axis);
    }
  }

  /// Nothing if it depends on data or on a range.
  std::optional<bool> goes_on() const {
    if (!turns_.conditional) return true;
    const Term flag = condition_of(turns_.state[0]);
    if (draft_.is_constant(flag)) return site_.known_flag(flag, "the condition");
    const std::optional<Size> known = formula_of(flag);
    return known && known->is_fixed() ? std::optional(*known != 0) : std::nullopt;
  }

  bool is_over() const { return turns_.count == 0 || goes_on() == false; }
  bool has_next_turn() const {
    return goes_on() == true && (!turns_.count || surely(*turns_.count >= 1));
  }
  bool can_unroll() const {
    if (!turns_.count) return has_next_turn();
    return has_next_turn() && turns_.count->is_fixed() &&
           (turns_.conditional || turns_.count->fixed() <= kMostUnrolled);
  }

  /// False if the next turn is to be unrolled instead.
  bool loop_over_rest() {
    const auto take_back = site_.surroundings().checkpoint();
    RealLoop loop(site_, turns_, first_draw_, can_unroll(),
                  has_next_turn() && turns_.done < kMostPeeled);
    try {
      const RealLoop::Verdict verdict = loop.lower();
      if (verdict == RealLoop::Verdict::Made) return finish(loop.results());
      unrolls_ = verdict == RealLoop::Verdict::Unroll;
    } catch (const Blocked&) {
      unrolls_ = loop.could_unroll();
      if (!unrolls_) throw;
    } catch (const Error& error) {
      unrolls_ = loop.could_unroll();
      if (!unrolls_ || draft_.exhausted() || error.kind() != Error::Kind::BadInput) throw;
    }
    take_back();
    // A loop in a loop is lowered more than once.
    if (unrolls_) unrolling_.choose(site_.operation());
    return false;
  }

  bool finish(const Data& results) {
    std::copy_n(results.begin(), turns_.state.size(), turns_.state.begin());
    for (size_t i = 0; i < blocks_.size(); ++i) {
      if (const auto* stack = std::get_if<Term>(&results[turns_.state.size() + i]))
        blocks_[i].push_back(*stack);
    }
    turns_.count = 0;
    return true;
  }

  void unroll_turn() {
    const int64_t turn = turns_.done;
    if (turn == kMostUnrolled) {
      fail("it must be unrolled, and makes more turns than the limit of ", kMostUnrolled,
           " on that");
    }
    Data inputs = turns_.state;
    if (turns_.numbered) inputs.insert(inputs.begin(), scalar(draft_, DType::I64, turn));
    for (Term whole : turns_.scanned) inputs.emplace_back(element_of(whole, 0, turn));
    const Data results = site_.surroundings().run(*turns_.body, inputs, cat(turn));
    if (has_failed(results)) throw Blocked();
    const size_t carried = turns_.state.size();
    std::copy_n(results.begin(), carried, turns_.state.begin());
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const Term row = tensor_of(results[carried + i], "a scan output");
      if (!turns_.names[carried + i].empty()) blocks_[i].push_back(unsqueeze(row, 0));
    }
    ++turns_.done;
    if (turns_.count) *turns_.count -= 1;
  }

  /// Of a loop that makes no turn.
  void add_empty_blocks() {
    std::optional<Data> lowered;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const size_t place = turns_.state.size() + i;
      if (turns_.names[place].empty()) continue;
      std::optional<ValueType> row = declared_type(turns_.body->outputs[place]);
      if (!row && !lowered) lowered = RealLoop(site_, turns_, first_draw_, false, false).probe();
      if (!row) row = tensor_of((*lowered)[place], "a scan output").type();
      Shape shape = {0};
      for (const Size& size : row->shape)
        shape.push_back(draft_.control().found_in(size).empty() ? size : 0);
      blocks_[i].push_back(filled(draft_, {row->dtype, shape}, 0));
    }
  }

  static std::optional<ValueType> declared_type(const Port& port) {
    if (!port.dtype || !port.shape) return std::nullopt;
    ValueType type{*port.dtype, {}};
    for (const DeclaredSize& size : *port.shape) {
      if (!std::holds_alternative<int64_t>(size)) return std::nullopt;
      type.shape.push_back(checked_size(std::get<int64_t>(size)));
    }
    return type;
  }

  const Site& site_;
  Draft& draft_;
  Unrolling& unrolling_;
  RandomStreams::Position first_draw_;
  Turns turns_;
  bool unrolls_ = false;
  /// For each scan output, the rows of the turns so far.
  std::vector<std::vector<Term>> blocks_;
};

}  // namespace

Data lower_turns(const Site& site, Turns turns) {
  if (turns.body->outputs.size() < turns.state.size()) fail("its body has too few outputs");
  return Unroller(site, std::move(turns)).lower();
}

bool has_failed(const Data& data) {
  return std::ranges::any_of(data,
                             [](const Datum& d) { return std::holds_alternative<Failed>(d); });
}

Pile as_pile(const Datum& sequence) {
  if (const auto* pile = std::get_if<Pile>(&sequence)) return *pile;
  Pile pile;
  for (Term term : *std::get<Sequence>(sequence)) pile.blocks.push_back(unsqueeze(term, 0));
  return pile;
}

Term condition_of(const Datum& datum) {
  const Term flag = as_scalar(tensor_of(datum, "the condition"));
  if (flag.dtype() != DType::Bool) fail("the condition is ", flag.dtype(), ", not bool");
  return flag;
}

}  // namespace detc::onnx
