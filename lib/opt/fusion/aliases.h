#pragma once

#include <set>
#include <vector>

#include "opt/fusion/fusion.h"
#include "opt/fusion/grouping.h"

// Outputs that may share the buffer of an input. A program is right whether or not they do.
namespace detc {

/// The values that an aliased output's buffer holds in turn.
struct Succession {
  int64_t output = 0;
  /// The input, or -1 if no node reads it, then any updates of it, and last the result.
  std::vector<NodeId> values;
};

/// Before grouping. Adds to `kept` what must be stored for updates to be made in place.
std::vector<Succession> find_successions(Graph& graph, std::set<NodeId>& kept);

/// Makes each value's kernels write the output's buffer, after all other readers of the value
/// before it. `program` has one kernel for each group.
///
///   before:  y = dynamic_update_slice(x, u, i); s = sum(x)
///   after:   s = sum(x); y = x, unless they share a buffer; y[i...] = u
///
/// Where no such order exists, or a kernel needs the old value elsewhere than where it writes, the
/// result is computed apart, and copied after all else has run.
void honour_aliases(Program& program, const Grouping& grouping,
                    const std::vector<Succession>& successions);

}  // namespace detc
