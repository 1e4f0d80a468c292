#pragma once

#include <optional>

#include "frontend/folding/constant_folder.h"

namespace detc {

/// The operands of a grouped convolution whose neighbouring groups have been joined, so that their
/// filters fill a vector. The weights are zero between a channel and another group's filter, which
/// only an integer sum ignores.
struct JoinedGroups {
  Value rows, weights;
  /// The groups that each new one joins.
  int64_t count = 1;

  /// The product of the operands that were given, from that of these.
  Value parted(Value product) const;
};

/// Nothing unless `rows` [G, M, K] are the windows of groups with few filters, and `weights`
/// [G, K, N] is constant.
std::optional<JoinedGroups> join_groups(Value rows, Value weights, ConstantFolder& folder);

}  // namespace detc
