#pragma once

#include <deque>
#include <functional>

#include "machine/block.h"

namespace cudasim {

/// A point in the device's work: for each queue, how many of its tasks come before it.
struct Clock {
  uint64_t operator[](size_t queue) const { return queue < counts.size() ? counts[queue] : 0; }
  void join(const Clock& other);
  bool covers(const Clock& other) const;

  std::vector<uint64_t> counts;
};

struct Task {
  Activity activity;
  std::function<void()> run;
};

/// Holds submitted work back until the host waits for it, and then runs it in any order that its
/// dependencies allow. A queue is a stream, or one chain of a graph.
class Timeline {
 public:
  explicit Timeline(Machine& machine) : machine_(machine) {}

  size_t add_queue();
  /// Adds a task that follows `clock`, which covers the queue's earlier tasks. Afterwards `clock`
  /// covers the task too.
  void submit(size_t queue, Clock& clock, Task task);
  /// Runs work until `clock` is reached. All later work follows it.
  void wait_for(const Clock& clock);
  /// Runs some work, and says whether `clock` has been reached.
  bool poll(const Clock& clock);
  const Clock& submitted() const { return submitted_; }
  /// The fault that stopped the device, if any. It is thrown again at every later call.
  void check_alive() const;

 private:
  struct Pending {
    Clock after;
    Task task;
  };
  struct Queue {
    std::deque<Pending> pending;
    std::deque<Activity>
        history;  ///< Its newest finished tasks: those the host has not waited for.
  };

  void run_one();
  size_t choose_queue();

  Machine& machine_;
  std::deque<Queue> queues_;
  Clock submitted_, finished_, host_;
  size_t last_queue_ = 0, pending_ = 0;
  std::optional<Result> failure_;
};

}  // namespace cudasim
