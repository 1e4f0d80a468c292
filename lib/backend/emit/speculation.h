#pragma once

#include <optional>

#include "backend/emit/schedule.h"

// A reduction kernel may hold reductions that matter only for rows that overflow, as a norm does:
//
//   select(is_finite(a value of the row), usual, what further reductions give)
//
// Each of its tasks first runs as if every such test held. Only if one did not does it run again
// in full, over its own stores. That suits any schedule, since no reduction works in place.
namespace detc {

/// Whether speculation takes the expression to be true.
bool is_guess(const Expr& expr);

/// The kernel for rows in which every guess holds, if that has fewer reductions. Expressions keep
/// their numbers, and those that it does not need are constants.
std::optional<Kernel> usual_case(const Kernel& kernel);

/// Emits one task of a step of `kernel`, and returns the scratch memory that it needs.
int64_t emit_task(const Kernel& kernel, const Step& step, const Primitives& primitives,
                  Entry entry);

}  // namespace detc
