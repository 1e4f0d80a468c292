#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/ir/nest.h"

namespace detc {

inline bool same_bytes(const ValueType& a, const ValueType& b) {
  return a.dtype == b.dtype && a.elements() == b.elements();
}

/// What must be there before something can run.
struct Reads {
  /// None of them floats.
  std::set<NodeId> nodes;
  std::set<std::string> dims;

  void add(const Reads& other);
};

/// What the items of a nest read. A node *floats* if each stage that needs it computes it again:
/// a constant, a view, the decode of a weight, or integer arithmetic on positions and sizes. So
/// passes still see through those, and none is stored.
class ReadsTable {
 public:
  /// It refers to both.
  ReadsTable(const Graph& graph, const Nest& nest);

  bool floats(NodeId id) const { return depths_[id] > 0; }
  /// The node whose bytes `id` has: itself, or what it is a floating reshape of.
  NodeId unreshaped(NodeId id) const;
  /// Of a user of this value.
  Reads of_value(NodeId id) const;
  /// For a control, what it reads from outside as it runs, which is not its first state.
  const Reads& of_item(const Nest::Item& item);
  /// What the stage before a Measure or a control must store for it: the operand, or the first
  /// state.
  Reads before(const Nest::Item& item) const;
  /// The item of its own region that gives a node its value: itself, or an exit's control.
  Nest::Item giver(NodeId id) const;

 private:
  Reads of_operands(NodeId id) const;
  Reads of_control(RegionId id);

  const Graph& graph_;
  const Nest& nest_;
  /// The longest chain of floating nodes that ends in each node.
  std::vector<int> depths_;
  std::map<NodeId, Reads> floating_;
  std::map<Nest::Item, Reads> items_;
};

}  // namespace detc
