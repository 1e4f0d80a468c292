#pragma once

#include "backend/heroes/scan.h"

// How the blocks of a one-pass scan learn their carries.
//
// Level 0 has the total of each run, level 1 that of each 256 runs, and so on. A block publishes
// the totals that end in its tile, and at each level chains those before its own, from the start
// of their run. It never takes another block's prefix, so no bit depends on which block is first.
//
// Blocks draw their tiles in order from a counter, and wait only for earlier tiles, whose blocks
// are thus running. A total waits only for lower levels, so delays do not add up along the row.
namespace detc::cuda {

class LookBack {
 public:
  /// A block has a thread for each total of a run.
  static constexpr int kThreads = kChainRun;

  /// `runs` of each row are published. A total has at most 32 bits.
  LookBack(const Sweep& sweep, Size runs);

  int levels() const { return int(counts_.size()); }
  int64_t workspace_bytes() const;
  /// Marks every total as missing. It must run before the scan.
  Step clear() const;

  /// The block's number among `blocks`, in the order in which they started.
  Index draw_ticket(Frame& frame, const Index& thread, const Size& blocks) const;
  void publish(Frame& frame, int level, const Index& row, const Index& number, Reg total) const;
  /// The whole block waits for the totals that precede `number` in their run, and gets them in
  /// shared memory.
  Pointer collect(Frame& frame, const Index& thread, int level, const Index& row,
                  const Index& number) const;
  /// The chain of what `collect` gave.
  Reg chain(Frame& frame, Pointer totals, const Index& number) const;

 private:
  /// In words, after those of the counter. Past the last level, the workspace's size.
  Size start_of(int level) const;
  Pointer word(Frame& frame, int level, const Index& row, const Index& number) const;

  Sweep sweep_;
  /// The totals of one row, at each level of the longest row. A shorter one finds no earlier total
  /// at the upper levels.
  Shape counts_;
};

}  // namespace detc::cuda
