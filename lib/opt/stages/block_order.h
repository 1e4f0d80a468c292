#pragma once

#include <map>
#include <vector>

#include "opt/stages/reads.h"

namespace detc {

/// Items that run one after another: the top level, a branch, or a loop's head or body.
using Block = std::vector<Nest::Item>;

struct LoopBlocks {
  Block head, body;
};

/// The head gets the items that are the same in every turn.
LoopBlocks hoist_invariants(const Graph& graph, const Nest& nest, ReadsTable& reads, RegionId loop);

/// A block in rounds. A Measure or a control is in the first round that it can be in, so that
/// neighbours share a trip to the host. A node is in the last, so that it fuses with its users.
struct BlockOrder {
  /// In the order in which they run.
  struct Round {
    std::vector<int32_t> guards;
    /// One stage.
    std::vector<NodeId> nodes;
    int64_t stage_time = 0;
    /// Measures and controls, at the times that follow the stage's.
    std::vector<Nest::Item> decisions;
  };

  std::vector<Round> rounds;
  /// The round whose stage gives the block's results.
  size_t result_round = 0;
  /// The last time at which each value is read.
  std::map<NodeId, int64_t> last_reads;

  int64_t last_read(NodeId id) const {
    const auto found = last_reads.find(id);
    return found == last_reads.end() ? -1 : found->second;
  }
};

/// `results` are read by the first stage that can have them all. `kept` are read after the block.
BlockOrder order_block(const Graph& graph, const Nest& nest, ReadsTable& reads, const Block& block,
                       const Reads& results, const Reads& kept);

}  // namespace detc
