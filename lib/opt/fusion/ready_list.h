#pragma once

#include <set>
#include <vector>

#include "opt/fusion/fusion.h"

namespace detc {

/// Tracks a program's kernels while a pass puts them in a new order. Taking only kernels that are
/// ready can never make a cycle. Moving a kernel keeps buffers alive longer, and all moves together
/// may add only a little to the arena.
class ReadyList {
 public:
  explicit ReadyList(const Program& program);

  bool is_done(size_t kernel) const { return done_[kernel]; }
  /// Whether it has not run, and all that it reads is written.
  bool is_ready(size_t kernel) const { return !done_[kernel] && unwritten_[kernel] == 0; }
  /// It writes an aliased output, so every kernel before it must stay before it.
  bool is_pinned(size_t kernel) const { return pinned_[kernel]; }

  /// Ask before running a kernel ahead of its turn, or after it.
  bool may_hasten(size_t kernel) { return charge(kernel, true); }
  bool may_delay(size_t kernel) { return charge(kernel, false); }
  /// The kernel has run and its turn has come, so moving it costs nothing more.
  void settle(size_t kernel);

  /// Marks it as run, and returns the kernels that this makes ready.
  std::vector<size_t> finish(size_t kernel);

 private:
  bool charge(size_t kernel, bool writes);

  const Program& program_;
  std::vector<int64_t> arena_bytes_;  // Per node.
  std::vector<int> writers_left_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<int> unwritten_;  // Per kernel.
  std::vector<bool> done_, pinned_;
  std::vector<int64_t> charged_;
  int64_t allowance_ = 0;
};

}  // namespace detc
