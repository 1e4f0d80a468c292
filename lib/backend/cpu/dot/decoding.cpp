#include "backend/cpu/dot/decoding.h"

#include <set>

#include "backend/emit/analysis.h"

namespace detc::cpu {

int64_t depth_of_element(const Kernel& kernel, const Expr& load) {
  const Size& depth = kernel.extents[kDepth];
  const auto index_at_step = [&](const Index& k) {
    return substitute(load.index, {kernel.axis(kBatch), kernel.axis(kM), kernel.axis(kN), k});
  };
  for (int64_t steps = kChainRun; steps > 1; steps /= 2) {
    const Index first = Index::variable(kDepth, ceil_div(depth.high(), steps)) * steps;
    if (index_at_step(first + Index::variable(kDepth + 1, steps)) == index_at_step(first)) {
      return steps;
    }
  }
  return 1;
}

std::optional<Decoding> decoding_of(const Kernel& kernel, ExprId operand, int64_t step_depth) {
  constexpr int64_t kMostUnrolled = 8, kLongestBlock = 32;
  std::set<int64_t> lengths;
  bool shifts = false;
  for (const ExprId id : needed_by(kernel, {operand})) {
    const Expr& expr = kernel[id];
    if (!expr.varies_with(kDepth)) continue;
    if (expr.kind == Expr::Kind::Load) lengths.insert(depth_of_element(kernel, expr) / step_depth);
    shifts = shifts || expr.kind == Expr::Kind::Position;
  }
  if (!shifts || lengths.empty() || *lengths.begin() < 2) return std::nullopt;
  const int64_t word_steps = std::min(*lengths.begin(), kMostUnrolled);
  const auto longer = lengths.upper_bound(word_steps);
  return Decoding{word_steps,
                  longer == lengths.end() ? word_steps : std::min(*longer, kLongestBlock)};
}

}  // namespace detc::cpu
