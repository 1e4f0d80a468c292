#pragma once

#include "e2e/properties/draft.h"

// Each move adds one op of some family to a draft, with whatever operands it needs.
namespace detc::test {

void add_any(Draft& draft);
void add_view(Draft& draft);
/// Reductions and dots, and what fuses with them.
void add_fusible(Draft& draft);
/// An op that has a kernel of its own.
void add_hero(Draft& draft);
/// With any dimension numbers.
void add_gather(Draft& draft);
void add_scatter(Draft& draft);
/// The takes, the dynamic slices and the segment ops.
void add_lookup(Draft& draft);
/// An op that finds the size of its result.
void add_selection(Draft& draft);
/// A loop, a branch or a call, with any moves inside it, or a size that depends on data.
void add_control(Draft& draft);
/// For a uniform draft: loops and branches that do little but hand their values to each other.
void add_shuffle(Draft& draft);

}  // namespace detc::test
