#pragma once

#include <vector>

#include "bundle/manifest.h"
#include "opt/fusion/fusion.h"
#include "opt/plan/launch_cost.h"

namespace detc {

/// Gives each launch of `plan` a stream and its waits, and sets `streams`, to at most `limit`.
/// Launches that earn a stream, and of which neither depends on the other, get different ones while
/// they last. The rest stay with an operand. No wait is implied by the others.
///
///   before:  a = dot(x, u); b = dot(x, v); c = softmax(b); d = a + c
///   after:   stream 0: a      stream 1: b; c; d, which waits for a
///
/// It comes before `plan_memory`, so buffers are told apart by their numbers. `costs` has an entry
/// per launch. Time and memory grow with the number of arguments times `limit`.
void schedule_streams(Plan& plan, const std::vector<LaunchCost>& costs, int limit,
                      const Aliases& aliases = {});

}  // namespace detc
