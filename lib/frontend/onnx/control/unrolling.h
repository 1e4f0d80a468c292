#pragma once

#include "frontend/onnx/draft/regions.h"

namespace detc::onnx {

/// The most turns of a loop that is unrolled.
inline constexpr int64_t kMostUnrolled = 1 << 14;

/// Chooses the loops and the branches on sizes that are unrolled or decided while importing. A
/// later node may turn out to need that, so it outlives a walk over the model, which is then
/// repeated.
class Unrolling {
 public:
  bool unrolls(const Operation& node) const { return unrolls_all_ || chosen_.contains(&node); }
  void choose(const Operation& node) { chosen_.insert(&node); }

  /// Tells of a node that became a control, though its count or its choice depends on no data.
  /// `is_fixed`: it could be unrolled at the sizes of this walk. A loop that may end early is
  /// then unrolled, unless its condition depends on data.
  void offer(const Operation& node, Term result, bool is_fixed);
  /// Asks for the loops to be unrolled that keep a term from being constant, unless it has data. If
  /// that is `essential`, it is an error that they cannot be.
  void wish(Term term, bool essential) { wishes_.emplace_back(term, essential); }
  /// Call it after a walk's last node.
  void review(Draft& draft);

  /// After a walk: whether one more is worth making, since more is unrolled in it.
  bool wants_another_walk(bool failed);
  /// Whether the walk that was reviewed last gave a graph that must not be used.
  bool rejects_walk() const { return rejects_walk_; }

 private:
  struct Offer {
    const Operation* node = nullptr;
    /// The first result.
    Term term;
    bool is_fixed = true;
  };
  using Offers = std::set<const Offer*>;

  /// The offered control that a term is a result, a parameter or the turn of.
  const Offer* offer_of(Term term) const;
  /// What such a term is in a turn or a branch.
  static std::vector<Term> sources_of(Term term, const Offer& offer);
  /// Nothing if the term depends on data.
  std::optional<Offers> offers_behind(Term term) const;
  /// Those that hide from `guard_norm` how a divisor is computed.
  Offers offers_in_divisor(Term divisor) const;
  void accept(const Offers& offers, bool essential);

  std::set<const Operation*> chosen_;
  bool unrolls_all_ = false;
  int walks_ = 0;
  /// These are of the present walk. Offers go by their first region.
  std::map<RegionId, Offer> offers_;
  std::vector<std::pair<Term, bool>> wishes_;
  bool chose_more_ = false, rejects_walk_ = false;
};

}  // namespace detc::onnx
