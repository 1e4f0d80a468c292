#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// What the outputs of a graph need, region by region, in an order in which it can run. A *control*
/// is a loop, or a Then with its Else, and goes by the number of that loop or Then.
class Nest {
 public:
  struct Item {
    enum class Kind : uint8_t { Node, Control, Guard };
    Kind kind = Kind::Node;
    /// Its place among the graph's nodes, regions or guards.
    int32_t id = 0;
    auto operator<=>(const Item&) const = default;
  };

  /// It refers to the graph.
  explicit Nest(const Graph& graph);

  const std::vector<bool>& live_nodes() const { return live_; }
  /// Without Carried nodes and exits, which their control computes. A guard comes as early as its
  /// dimensions allow, and is left out if nothing else needs one of them.
  const std::vector<Item>& items(RegionId region) const { return items_[region + 1]; }
  const std::vector<NodeId>& exits(RegionId control) const { return exits_[control]; }
  /// Those of a region's flows that are needed.
  std::vector<DimFlow> flows(RegionId region) const;
  /// The found dimensions that are needed, each with the Measure or the control that sets it.
  const std::map<std::string, Item>& setters() const { return setters_; }
  RegionId control_of(RegionId region) const;
  /// The found dimensions in a node's own sizes, or in a guard.
  std::vector<std::string> found_in(const Item& item) const;

 private:
  void mark_live();
  void order_items();
  void place_guards();

  const Graph& graph_;
  std::vector<bool> live_, live_controls_;
  std::map<std::string, Item> setters_;
  std::vector<std::vector<Item>> items_;
  std::vector<std::vector<NodeId>> exits_;
};

}  // namespace detc
