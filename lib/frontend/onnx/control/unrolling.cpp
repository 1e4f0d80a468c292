#include "frontend/onnx/control/unrolling.h"

#include <algorithm>

#include <utility>

#include "frontend/onnx/draft/outline.h"
#include "frontend/onnx/draft/patterns.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

/// After so many walks, all that can be unrolled is.
constexpr int kMostWalks = 4;
/// Bounds the search from a divisor, as `guard_norm` bounds its own.
constexpr size_t kMostVisits = 128;
/// Towards the limit on an import.
constexpr double kWorkOfVisit = 1.0 / 64;

bool has_input_behind(Term term) {
  const std::string* input = term.draft().input_behind(term);
  return input != nullptr && !input->empty();
}

Term first_result(Term term) { return {&term.draft(), term.id() - entry(term).place}; }

/// The operands of a step that can lie between a norm and a divisor.
std::vector<Term> steps_towards_norm(Term x) {
  const std::vector<Term>& operands = entry(x).operands;
  const bool is_step =
      is(x, {"convert", "reshape", "broadcast", "sqrt", "relu", "select", "pow"}) ||
      (is(x, {"add", "sub", "mul", "div", "maximum"}) &&
       !std::ranges::all_of(operands, has_input_behind));
  return is_step ? operands : std::vector<Term>();
}

}  // namespace

void Unrolling::offer(const Operation& node, Term result, bool is_fixed) {
  const RegionId region = entry(result).control->subgraphs[0].region;
  offers_[region] = {&node, first_result(result), is_fixed};
  if (entry(result).control->kind != Control::Kind::While) return;
  // The condition is the last part of the state.
  const Term condition(&result.draft(),
                       first_result(result).id() + entry(result).control->carried - 1);
  offers_behind(condition) ? wish(condition, false) : void(offers_.erase(region));
}

const Unrolling::Offer* Unrolling::offer_of(Term term) const {
  const Draft::Entry& own = entry(term);
  if (own.op != nullptr) return nullptr;
  const auto found =
      offers_.find(own.control != nullptr ? own.control->subgraphs[0].region : own.region);
  return found != offers_.end() ? &found->second : nullptr;
}

std::vector<Term> Unrolling::sources_of(Term term, const Offer& offer) {
  const Draft::Entry& node = entry(offer.term);
  const Subgraph& body = node.control->subgraphs[0];
  if (entry(term).control == nullptr) {
    const size_t place =
        std::ranges::find(body.parameters, term.id(), &Term::id) - body.parameters.begin();
    if (place == body.parameters.size()) return {};
    if (place >= node.control->carried) return {node.operands[place]};
    return {node.operands[place], body.outputs[place]};
  }
  const size_t place = entry(term).place;
  if (place < node.control->carried) return {node.operands[place], body.outputs[place]};
  return {body.outputs[place], node.control->subgraphs.back().outputs[place]};
}

std::optional<Unrolling::Offers> Unrolling::offers_behind(Term term) const {
  Draft& draft = term.draft();
  Offers offers;
  std::set<size_t> seen;
  for (std::vector<Term> open = {term}; !open.empty();) {
    const Term x = open.back();
    open.pop_back();
    if (has_input_behind(x)) return std::nullopt;
    if (draft.is_constant(x) || !seen.insert(x.id()).second) continue;
    draft.spend(kWorkOfVisit);
    const Offer* own = offer_of(x);
    if (entry(x).op == nullptr && own == nullptr) return std::nullopt;
    if (own != nullptr) offers.insert(own);
    std::ranges::copy(own != nullptr ? sources_of(x, *own) : entry(x).operands,
                      std::back_inserter(open));
    for (const std::string& dim : found_dims_named_by(draft, entry(x))) {
      // The sizes of a state do not depend on its values.
      const Term origin = draft.origins().find(dim)->second.term;
      const Offer* offer = offer_of(origin);
      offer != nullptr ? void(offers.insert(offer)) : open.push_back(origin);
    }
  }
  return offers;
}

Unrolling::Offers Unrolling::offers_in_divisor(Term divisor) const {
  Offers offers;
  std::set<size_t> seen;
  std::vector<Term> terms = {divisor};
  bool has_half = false, has_sum = false, has_root = false;
  for (size_t i = 0; i < std::min(terms.size(), kMostVisits); ++i) {
    const Term x = terms[i];
    if (x.draft().is_constant(x) || !seen.insert(x.id()).second) continue;
    const bool is_sum = is(x, {"sum", "mean", "var", "dot", "matmul"});
    has_half |= x.dtype() == DType::F16;
    has_sum |= is_sum;
    has_root |=
        is(x, {"sqrt", "pow"}) || (is_sum && is(before(operand(x, 0), {"convert"}), {"abs"}));
    const Offer* offer = offer_of(x);
    if (offer != nullptr) offers.insert(offer);
    // In `f16` the steps before a sum count too.
    const std::vector<Term> next = offer != nullptr                     ? sources_of(x, *offer)
                                   : has_half && entry(x).op != nullptr ? entry(x).operands
                                                                        : steps_towards_norm(x);
    terms.insert(terms.end(), next.begin(), next.end());
  }
  return has_sum && (has_half || has_root) ? offers : Offers();
}

void Unrolling::accept(const Offers& offers, bool essential) {
  for (const Offer* offer : offers) {
    if (essential || offer->is_fixed) chose_more_ |= chosen_.insert(offer->node).second;
  }
}

void Unrolling::review(Draft& draft) {
  rejects_walk_ = false;
  for (const auto& [dim, origin] : draft.origins()) {
    if (!offers_.empty() && entry(origin.term).op != nullptr) wish(origin.term, false);
  }
  for (const auto& [term, essential] : wishes_) {
    const std::optional<Offers> offers = offers_behind(term);
    if (!offers) continue;
    accept(*offers, essential);
    rejects_walk_ |= essential;
  }
  if (rejects_walk_ && !chose_more_) {
    fail(
        "the random draws of a branch can be numbered only at fixed sizes, and with the loops "
        "around "
        "and in it unrolled. "
        "List its sizes instead");
  }
  for (size_t id = 0; !offers_.empty() && id < draft.entries().size(); ++id) {
    const Term x(&draft, id);
    if (is(x, {"div", "pow"}) && is_float(x.dtype()))
      accept(offers_in_divisor(operand(x, is(x, {"div"}) ? 1 : 0)), false);
  }
}

bool Unrolling::wants_another_walk(bool failed) {
  const auto is_fixed = [](const auto& offer) { return offer.second.is_fixed; };
  const bool can_unroll_more = !unrolls_all_ && std::ranges::any_of(offers_, is_fixed);
  const bool chose_more = std::exchange(chose_more_, false);
  offers_.clear();
  wishes_.clear();
  if (!chose_more && (!failed || !can_unroll_more)) return false;
  unrolls_all_ |= !chose_more || ++walks_ >= kMostWalks;
  return true;
}

}  // namespace detc::onnx
