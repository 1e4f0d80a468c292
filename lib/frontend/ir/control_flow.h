#pragma once

#include <set>
#include <string>
#include <vector>

#include "frontend/ir/size.h"

// Loops, branches and the sizes that a run finds: see docs/internals/control-flow.md. A graph stays
// one list of nodes. Each names the region that it runs in, and may read the nodes of that region
// and of those around it. Conditions and counts are sizes, so only a Measure looks at data.
namespace detc {

/// A region's place in `ControlFlow::regions`.
using RegionId = int32_t;
inline constexpr RegionId kTopLevel = -1;

/// A found dimension that a region sets. It keeps its last size after the region.
struct DimFlow {
  std::string dim;
  /// Of a loop: its size before turn 0.
  Size first;
  /// Its size after a turn or a branch. A region's flows are set all at once.
  Size next;
};

/// The body of a loop, or one branch. An Else is the region after its Then, and the two have flows
/// of the same dimensions.
struct Region {
  enum class Kind : uint8_t { Loop, Then, Else };
  Kind kind = Kind::Loop;
  RegionId parent = kTopLevel;
  /// Of the source's node.
  std::string name;
  /// 1 or 0: whether the branch is taken, or whether the loop may start another turn.
  Size condition = 1;
  /// Of a loop: its most turns, and the found dimension that counts them from 0.
  Size count;
  std::string turn;
  std::vector<DimFlow> flows;

  bool is_loop() const { return kind == Kind::Loop; }
};

/// A requirement that holds only in a region, or that has found dimensions. A run checks it when
/// it is in that region and has found them all.
struct Guard {
  RegionId region = kTopLevel;
  Requirement requirement;
};

struct ControlFlow {
  /// A region comes after its parent, and siblings are in the order in which they were closed.
  std::vector<Region> regions;
  FoundDims found;
  /// For each found dimension, the region whose flow or turn it is, or else that of its Measure.
  std::map<std::string, RegionId, std::less<>> homes;
  std::vector<Guard> guards;
  /// The names of the graph's other dimensions, fixed or ranged.
  std::set<std::string> given_dims;

  bool empty() const { return regions.empty() && found.empty(); }
  const Region& operator[](RegionId id) const { return regions[id]; }
  /// Whether `inner` is `outer` or lies in it.
  bool encloses(RegionId outer, RegionId inner) const;
  /// The found dimensions in a size.
  std::vector<std::string> found_in(const Size& size) const;
  /// Whether a size has a dimension that is set in this region, or in one inside it.
  bool is_set_in(RegionId region, const Size& size) const;
  /// Whether more than the ranges decides a loop's turns, so that a run's limit on them applies.
  bool ends_on_data(const Region& loop) const;
  /// Adds a found dimension, under `name` or, if a dimension has that, under a longer one.
  std::string add_dim(const std::string& name, FoundDim dim, RegionId home);
  Size size_of(const std::string& dim) const { return Size::dim(dim, found.at(dim).range); }
};

/// A line for each found dimension, region and guard.
std::string to_string(const ControlFlow& control);

}  // namespace detc
