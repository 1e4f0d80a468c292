#pragma once

#include <cstdint>
#include <vector>

#include "runtime/arguments.h"

namespace detc::cuda {

/// The most nodes that the further turns of loops add to the CUDA graphs of one plan.
inline constexpr int64_t kMostTurnNodes = 16384;
/// Fewer launches than this do not pay for a graph, unless they are all of the plan.
inline constexpr int64_t kFewestGraphNodes = 8;

/// The stages of one CUDA graph, in order: each loop with its most turns, and both sides of each
/// branch. So whatever a run launches of them is a subsequence.
struct GraphLayout {
  std::vector<size_t> stages;
  bool is_whole_plan = false;
};

/// One graph, if the plan measures nothing and its turns fit. Otherwise one for each stretch
/// between its Measures, its branches and the loops that do not fit. No stage is in two.
std::vector<GraphLayout> lay_out_graphs(const runtime::ArgumentTable& arguments);

}  // namespace detc::cuda
