#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

namespace detc::cpu {

class Team;

/// The process's worker threads, which sleep until a team has empty seats. They and the pool last
/// as long as the process, so that no order of destructors at exit matters.
class Pool {
 public:
  /// The child of a `fork` has none of its parent's threads, and gets a new pool.
  static Pool& current();

  /// Starts the workers that one more team needs. There are never more than fill the CPUs, or than
  /// the largest team asks for.
  void enrol(const Team& team);
  /// Returns once no worker is in `team`.
  void withdraw(Team& team);

  /// Asks for workers for the empty seats of `team`.
  void request(Team& team);
  int queued_teams() const { return queued_teams_.load(std::memory_order_relaxed); }

 private:
  Pool() = default;

  void start_worker();
  [[noreturn]] void work();
  int take_seat(Team& team);
  void leave_seat(Team& team, int seat, uint64_t launches_seen);
  void set_queued(Team& team, bool queued);

  std::mutex mutex_;
  std::condition_variable requested_;
  std::condition_variable seat_left_;
  std::vector<Team*> queue_;  ///< It has room for every team, so that a run never allocates.
  std::atomic<int> queued_teams_ = 0;
  int teams_ = 0;
  int seats_ = 0;
  int workers_ = 0;
};

}  // namespace detc::cpu
