#include "backend/cpu/reduce/kept_terms.h"

#include <map>

#include "backend/emit/analysis.h"

namespace detc::cpu {
namespace {

/// Each with the pass that first computes it.
std::map<ExprId, int> values_to_keep(const Kernel& kernel, const Stages& stages) {
  constexpr int64_t kWorthKeeping = 3;
  std::map<ExprId, int> kept, first_pass;
  for (int pass = 0; pass <= stages.count(); ++pass) {
    std::vector<int64_t> cost(kernel.exprs.size());
    for (ExprId id = 0; id < ExprId(cost.size()); ++id) {
      if (!kernel[id].varies_with(kTerm)) continue;
      cost[id] = cost_of(kernel[id]);
      for (ExprId input : dependencies(kernel[id])) cost[id] += cost[input];
      cost[id] = kept.contains(id) ? 1 : std::min(cost[id], kWorthKeeping);
    }
    std::vector<bool> needed(cost.size());
    for (ExprId root : stages.roots(pass)) needed[root] = true;
    for (ExprId id = ExprId(cost.size()) - 1; id >= 0; --id) {
      if (!needed[id] || !kernel[id].varies_with(kTerm) || kept.contains(id)) continue;
      const int first = first_pass.try_emplace(id, pass).first->second;
      if (first < pass && cost[id] >= kWorthKeeping) {
        kept[id] = first;
      } else {
        for (ExprId input : dependencies(kernel[id])) needed[input] = true;
      }
    }
  }
  return kept;
}

}  // namespace

KeptTerms::KeptTerms(Frame& frame, const Stages& stages, int64_t terms) {
  for (const auto& [id, pass] : values_to_keep(frame.kernel(), stages)) {
    kept_.push_back({id, pass, frame.allocate(frame.kernel()[id].dtype, terms)});
  }
}

void KeptTerms::exchange(int pass, Elements& at, const Index& place) const {
  const auto slot = [&](const Kept& kept) { return at.frame().address(kept.values, place); };
  for (const Kept& kept : kept_) {
    if (kept.pass < pass) at.provide(kept.id, load(slot(kept), at.width()));
  }
  for (const Kept& kept : kept_) {
    if (kept.pass == pass) store(slot(kept), splat(at[kept.id], at.width()));
  }
}

}  // namespace detc::cpu
