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
  /// If this is set, that loop or branch is the cause, and `node` is its first.
  RegionId control = kTopLevel;

  explicit operator bool() const { return reason != nullptr; }
  void keep_first(const Cause& other) {
    if (other.node < node) *this = other;
  }
  bool operator==(const Cause&) const = default;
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
  bool operator==(const Flow&) const = default;
};

inline constexpr const char* kUsesCount = "it makes a slice depend on the number of slices";
inline constexpr const char* kCannotFollow = "the compiler cannot follow the slices through it";

/// For a node that is no control, as if its found dimensions were ranges. `flows` has that of each
/// earlier node.
Flow flow_of(const Graph& graph, NodeId id, std::span<const Flow> flows, const Dimension& dim);

}  // namespace detc::independence
