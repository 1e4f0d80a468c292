#pragma once

#include <vector>

#include "backend/cuda/common/shared_span.h"
#include "backend/emit/elements.h"

// Loops and reductions whose threads cannot move aligned vectors themselves pass their elements
// through shared memory: odd rows, shifted ones, strided windows, and the lanes of narrow dtypes.
namespace detc::cuda {

/// A smaller kernel waits for latency and not for bandwidth, so staging would only slow it.
inline constexpr int64_t kFewestStagedElements = 1 << 16;

/// Sees a kernel's first axis as [sheets, lines, width]. A tile is a few lines of one sheet, with
/// all of the second axis, if there is one.
class Tiles {
 public:
  /// The parts of an index that is `start + line * stride + rest`.
  struct Access {
    Index start;
    Size stride;
    /// From the place in the line and the term. It is never negative.
    Index rest;

    Size span(const Size& lines) const { return (lines - 1) * stride + rest.highest() + 1; }
  };
  struct StagedLoad : Access {
    ExprId expr;
    int parameter;
  };
  struct StagedStore : Access {
    /// Its place in `Kernel::stores`.
    int store;
    int parameter;
  };

  /// Sheets are as tall as they can be with no index wrapping around.
  Tiles(const Kernel& kernel, const Size& width);

  const Size& sheets() const { return sheets_; }
  const Size& lines() const { return lines_; }
  const Size& width() const { return width_; }
  /// The accesses of which a tile needs adjacent elements. Only those are staged.
  const std::vector<StagedLoad>& loads() const { return loads_; }
  const std::vector<StagedStore>& stores() const { return stores_; }
  /// The shared memory of a tile of `count` lines at the largest sizes, roughly.
  int64_t bytes(int64_t count) const;

  /// Whether the expression has one value in a whole sheet.
  bool is_uniform(ExprId id) const { return uniform_[id]; }
  /// The index's parts, unless it mixes them.
  std::optional<Access> split(const Index& index) const;

 private:
  Index placed(const Index& index) const;

  const Kernel* kernel_;
  Size sheets_ = 1, lines_, width_;
  std::vector<bool> uniform_;
  std::vector<StagedLoad> loads_;
  std::vector<StagedStore> stores_;
};

/// A crew's tile, in shared memory.
class StagedTile {
 public:
  /// Relative to the tile, and within it. The term may have lanes.
  struct Place {
    Index line, across, term;
  };

  /// Loads `count` lines from `first_line` on, or as many as the sheet has left.
  StagedTile(Frame& frame, const Tiles& tiles, const Crew& crew, const Index& sheet,
             const Index& first_line, int64_t count);

  /// Holds the uniform expressions.
  const Elements& corner() const { return corner_; }
  void provide(Elements& at, const Place& place) const;
  /// Runs store `number` of the kernel, which reaches memory by `flush` at the latest.
  void store(Elements& at, int number, const Place& place) const;
  /// The whole crew calls it.
  void flush() const;

 private:
  const Tiles& tiles_;
  Crew crew_;
  Elements corner_;
  std::vector<SharedSpan> loads_, stores_;
  /// What each of `loads_` holds.
  std::vector<const Tiles::StagedLoad*> loaded_;
};

}  // namespace detc::cuda
