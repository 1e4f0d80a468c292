#pragma once

#include "opt/rewrite/weights.h"

namespace detc {

/// The weights, which have these lengths along `axis`, joined along it leaf by leaf. They may be of
/// another builder. Nothing if their trees differ, or the blocks of a leaf that is more than a
/// vector.
std::optional<Weight> concatenated(Builder& builder, const std::vector<const Weight*>& parts,
                                   const Dims& lengths, int64_t axis);

}  // namespace detc
