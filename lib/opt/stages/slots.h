#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "opt/stages/block_order.h"
#include "opt/stages/outline.h"

namespace detc {

/// A value that a block must leave in a slot.
struct Destination {
  NodeId value = 0;
  int64_t slot = 0;
  /// What the slot may hold when the block starts, if the block may still read that.
  std::optional<NodeId> occupant;
};

/// The slots of a whole graph.
struct Slots {
  std::vector<Buffer> buffers;
  Locations locations;

  int64_t add() {
    buffers.emplace_back();
    return std::ssize(buffers) - 1;
  }
  void make_room(int64_t slot, const ValueType& type);
};

/// Chooses the slots of one block's values as time goes by, so that few are copied. A result, and
/// the values that it is an update of, go straight into the result's slot whenever what that holds
/// is read no more. So a loop's state is updated in place, also through inner loops and branches.
class SlotChooser {
 public:
  /// It refers to its arguments. Each destination's value is `unreshaped`.
  SlotChooser(const Graph& graph, const ReadsTable& reads, const BlockOrder& order,
              const std::vector<Destination>& destinations, Slots& slots);

  /// For a value that is read after the stage at `time`, which computes it.
  Write store(NodeId value, int64_t time);
  /// The write that the stage at `time` makes towards a destination, if it needs one.
  std::optional<Write> give(const Destination& destination, int64_t time);
  /// The copies that `give` has left for the end of the block. No source is a destination's slot.
  const std::vector<Write>& last_copies() const { return last_copies_; }
  const Locations& last_sources() const { return last_sources_; }

  /// Gives a Final its slot. The stage at `time` must write the first state there, unless that is
  /// read no more and leaves its own slot to the loop.
  std::optional<Write> start_state(NodeId last, int64_t time);
  /// Gives a Stacked or a Joined node of the control at `time` its slot. A Joined may get one whose
  /// value that control reads last, which is then returned.
  std::optional<NodeId> place_exit(NodeId exit, int64_t time);

 private:
  struct Held {
    std::optional<NodeId> occupant;
    NodeId result = 0;
    /// It has its result.
    bool is_settled = false;
  };

  void trace_preferences(const Destination& destination);
  std::optional<int64_t> preferred_by(NodeId value) const;
  /// If the stage at `time` can write `value` to that slot of a destination.
  std::optional<Write> claim(std::optional<int64_t> slot, NodeId value, int64_t time) const;
  void place(NodeId value, int64_t slot);
  bool can_inherit(NodeId first, NodeId last, int64_t time) const;

  const Graph& graph_;
  const ReadsTable& reads_;
  const BlockOrder& order_;
  Slots& slots_;
  /// By the destinations' slots.
  std::map<int64_t, Held> held_;
  std::map<NodeId, int64_t> preferences_;
  /// The values whose slots this block may write over.
  std::set<NodeId> owned_;
  std::vector<Write> last_copies_;
  Locations last_sources_;
};

}  // namespace detc
