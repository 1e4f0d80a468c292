#pragma once

#include <limits>
#include <span>
#include <vector>

#include "frontend/ir/graph.h"
#include "opt/independence/integers.h"

// What a value has to do with the slices along one dimension, and how each op passes that on.
namespace detc::independence {

/// Element i of `axis` belongs to the slice `i / inner % count`. The axis has a whole number of
/// such rounds, and no other axis depends on the dimension.
struct Layout {
  int64_t axis = 0;
  Size inner = 1;
  bool operator==(const Layout&) const = default;
};

struct Cause {
  NodeId node = std::numeric_limits<NodeId>::max();
  const char* reason = nullptr;

  explicit operator bool() const { return reason != nullptr; }
  void keep_first(const Cause& other) {
    if (other.node < node) *this = other;
  }
};

/// While a value has no cause, the rest is a promise. With a layout, each element is a function of
/// its own slice of the inputs and of its place within the slice. Without, the value depends on no
/// slice, and is constant along each axis whose size depends on the dimension. `forms` adds the
/// only other way in which an element may depend on the dimension.
struct Flow {
  std::optional<Layout> layout;
  /// One for all elements, or one for each place on the last axis, as a vector of indices needs.
  std::vector<IntegerForm> forms = {{}};
  /// The first node that mixed the slices on the way here.
  Cause mixing;
  /// The first that broke the promise in another way, or may have.
  Cause doubt;

  /// Makes a doubt of each form that is not harmless.
  void give_up_forms();
};

/// `flows` has that of each earlier node.
Flow flow_of(const Graph& graph, NodeId id, std::span<const Flow> flows, const Dimension& dim);

}  // namespace detc::independence
