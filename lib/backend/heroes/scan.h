#pragma once

#include <functional>
#include <vector>

#include "backend/heroes/extents.h"

// What the scan schedules of all targets share.
//
// A scan is seen as [outer, length, inner], and its middle axis is cut into pieces that are scanned
// on their own. If there are several, a first sweep only writes their totals to the workspace. The
// totals are scanned in place by runs, whose totals are scanned by runs, and so on. A last sweep
// scans the pieces again, and joins to each prefix one carry from each of those levels.
//
// The levels are those of the longest axis. A shorter one does not launch the sweeps of the upper
// levels, and takes no carries from them.
namespace detc {

/// The longest piece: a chain of runs. The other choice is one run.
inline constexpr int64_t kLongPiece = kChainRun * kChainRun;

struct ScanShape {
  Size outer, length, inner;

  Size columns() const { return outer * inner; }
};

ScanShape scan_shape(const Kernel& kernel);

/// `count` neighbours in memory, in the narrowest vector that holds them. On a GPU they fill it,
/// and are aligned.
struct Place {
  Index outer, along, inner;
  Size count = 1;
};

/// One step of a scan. It knows where values come from and go, and a schedule supplies the loops.
/// No result depends on the last piece's total, so whatever lies past the axis's end may join it.
class Sweep {
 public:
  const ScanShape& shape() const { return terms_.shape; }
  int64_t piece() const { return piece_; }
  const Size& pieces() const { return pieces_; }
  /// Whether a piece may have several runs.
  bool chains_runs() const { return std::min(piece_, shape().length.high()) > kChainRun; }
  /// Whether its terms are totals in the workspace, and not the kernel's operand.
  bool scans_totals() const { return terms_.offset.has_value(); }
  bool writes_prefixes() const { return writes_prefixes_; }
  bool writes_totals() const { return totals_.has_value(); }

  /// Of all values here.
  DType dtype() const { return dtype_; }
  /// What changes no bit when joined.
  Reg neutral(int width = 1) const;
  Reg join(Reg a, Reg b) const;

  Reg read(Frame& frame, const Place& terms) const;
  /// What the earlier pieces add to a piece, innermost level first. `along` counts pieces.
  std::vector<Reg> carries(Frame& frame, const Place& piece) const;
  /// Joins the carries to the prefixes in turn, and stores them.
  void write(Frame& frame, const Place& terms, Reg prefixes, const std::vector<Reg>& carries) const;
  void write_total(Frame& frame, const Place& piece, Reg total) const;

  /// Writes the prefixes of single runs, joined to whatever carries the schedule finds itself.
  static Sweep of_runs(const Kernel& kernel) { return {kernel, {scan_shape(kernel)}, kChainRun}; }
  /// The only sweep, at the sizes where the axis has at most `piece` terms.
  static Sweep of_whole_axis(const Kernel& kernel, int64_t piece);
  /// The schedule of a Scan kernel, with pieces of `piece` terms, and with a step for each sweep.
  static Schedule schedule(const Kernel& kernel, int64_t piece,
                           const std::function<Step(const Sweep&)>& step_of);

 private:
  /// The kernel's operand and result, or an array at an offset in the workspace.
  struct Level {
    ScanShape shape;
    std::optional<int64_t> offset;

    Index index(const Place& place) const;
  };

  Sweep(const Kernel& kernel, const Level& terms, int64_t piece);
  /// In the workspace.
  Pointer address(Frame& frame, const Level& level, const Place& place) const;

  DType dtype_;
  Combine combine_;
  Level terms_;
  int64_t piece_;
  Size pieces_;
  bool writes_prefixes_ = true;
  std::optional<Level> totals_;
  std::vector<Level> carries_;
};

}  // namespace detc
