#pragma once

#include <string>

#include "opt/rewrite/weights.h"

// Weights [B, K, N] of one form are joined along N, leaf by leaf, so that a quantised one stays so.
namespace detc {

/// Whether each leaf has an element for each column, or can be given one at little cost.
bool can_join(const Weight& weight);

/// Equal for weights that can be joined with each other. With `packs_codes`, also for those only
/// whose codes take the same bits.
std::string form_of(const Weight& weight, bool packs_codes);

/// The weights, which have these numbers of columns, as one of this shape. They may be of another
/// builder.
Value side_by_side(Builder& builder, const std::vector<const Weight*>& parts, const Dims& columns,
                   const Shape& shape);

}  // namespace detc
