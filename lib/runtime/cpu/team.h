#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "bundle/manifest.h"

namespace detc::cpu {

class Pool;

/// The threads of one context: its caller in seat 0, and workers that the process's one pool lends
/// to the other seats while there is work.
///
/// A launch deals each seat a contiguous share of the tasks, so that a thread meets the rows that
/// it wrote in the launch before. A thread claims chunks from the front of its own share, and then
/// from the back of the others. The launch ends when its tasks have run, whoever ran them: it never
/// waits for a worker that has claimed nothing.
class Team {
 public:
  /// Seat `i` gets `scratch + i * scratch_stride`.
  Team(int threads, std::byte* scratch, size_t scratch_stride);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Runs tasks [0, tasks) and returns when all are done. Allocates nothing.
  void launch(CpuKernel kernel, void* const* arguments, int64_t tasks);
  /// The same, on the calling thread.
  void launch_alone(CpuKernel kernel, void* const* arguments, int64_t tasks) {
    kernel(arguments, 0, tasks, scratch_);
  }

  /// Says that no launch follows at once, so the workers may go to another team.
  void rest() { busy_.store(false, std::memory_order_relaxed); }

 private:
  friend class Pool;

  /// Two lines, because cores fetch them in pairs.
  static constexpr size_t kCacheLine = 128;

  /// The units [first, last) that nobody has claimed, as `first << 32 | last`.
  struct alignas(kCacheLine) Share {
    std::atomic<uint64_t> range = 0;
  };

  struct Job {
    CpuKernel kernel = nullptr;
    void* const* arguments = nullptr;
    int64_t tasks = 0;
    int64_t tasks_per_unit = 1;  ///< More only if the count of tasks does not fit in a `Share`.
  };

  int threads() const { return static_cast<int>(shares_.size()); }
  /// Runs what it can claim of one share, and returns how many units that was.
  int64_t drain(int share, int seat);
  void work(int seat);
  /// A worker's stay. Returns the last launch that it saw.
  uint64_t serve(int seat);

  Pool* pool_ = nullptr;
  std::byte* scratch_;
  size_t scratch_stride_;
  std::vector<Share> shares_;

  /// A worker reads `job_` only while it holds a claim, during which the launch cannot end.
  alignas(kCacheLine) Job job_;
  std::atomic<uint64_t> launches_ = 0;
  std::atomic<bool> busy_ = false;
  std::atomic<bool> closing_ = false;

  alignas(kCacheLine) std::atomic<int64_t> unfinished_ = 0;

  // Written under the pool's lock.
  alignas(kCacheLine) std::vector<bool> seated_;
  std::atomic<int> empty_seats_;
  std::atomic<bool> queued_ = false;
};

}  // namespace detc::cpu
