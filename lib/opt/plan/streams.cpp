#include "opt/plan/streams.h"

#include <algorithm>

#include "opt/plan/clock.h"
#include "support/error.h"

namespace detc {
namespace {

constexpr int kNone = Clock::kNone;
/// What a wait for another stream adds to a launch's start, in microseconds.
constexpr double kWaitTime = 1;

using Launches = std::vector<int64_t>;

/// For each buffer, the one that stands for its memory: an aliased input's is its output's.
std::vector<int64_t> shared_buffers(const Plan& plan, const Aliases& aliases) {
  std::map<int64_t, int64_t> by_input;
  for (int64_t id = 0; id < std::ssize(plan.buffers); ++id) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.space != Space::Output || !aliases.contains(buffer.index)) continue;
    by_input[aliases.at(buffer.index)] = id;
  }
  std::vector<int64_t> shared;
  for (const Buffer& buffer : plan.buffers) {
    const bool aliased = buffer.space == Space::Input && by_input.contains(buffer.index);
    shared.push_back(aliased ? by_input[buffer.index] : std::ssize(shared));
  }
  return shared;
}

/// For each launch, latest first: the last writers of its buffers, and the readers of what it
/// overwrites.
std::vector<Launches> find_dependencies(const Plan& plan, const Aliases& aliases) {
  struct History {
    int64_t writer = kNone;
    Launches readers;
  };
  const std::vector<int64_t> shared = shared_buffers(plan, aliases);
  std::vector<History> histories(plan.buffers.size());
  std::vector<Launches> all(plan.launches.size());
  for (int64_t index = 0; index < std::ssize(all); ++index) {
    Launches& found = all[index];
    for (const auto& [buffer, writes] : plan.launches[index].arguments) {
      History& history = histories[shared[buffer]];
      found.push_back(history.writer);
      history.readers.push_back(index);
      if (!writes) continue;
      found.insert(found.end(), history.readers.begin(), history.readers.end());
      history = {.writer = index};
    }
    std::erase_if(found, [&](int64_t other) { return other == kNone || other == index; });
    std::ranges::sort(found, std::greater());
    found.erase(std::unique(found.begin(), found.end()), found.end());
  }
  return all;
}

class Scheduler {
 public:
  Scheduler(Plan& plan, const std::vector<LaunchCost>& costs, int limit, const Aliases& aliases)
      : launches_(plan.launches),
        costs_(costs),
        limit_(limit),
        dependencies_(find_dependencies(plan, aliases)),
        ancestors_(launches_.size(), Clock(limit)),
        finish_(launches_.size()) {}

  /// Returns the number of streams.
  int run() && {
    place_earners();
    place_followers();
    add_waits();
    return used_;
  }

 private:
  /// The last launch that earned a stream, and when it is expected to end.
  struct Lane {
    int64_t earner = kNone;
    double finish = 0;
  };

  int64_t size() const { return std::ssize(launches_); }

  /// Whether all that has earned the stream so far must end before the launch anyway.
  bool is_free_for(int64_t index, int stream, const Lane& lane) const {
    return ancestors_[index].covers(stream, lane.earner);
  }

  /// Followers get a first guess here, which tells earners where their operands lie.
  void place_earners() {
    std::vector<Lane> lanes(limit_);
    for (int64_t index = 0; index < size(); ++index) {
      int home = 0;
      double start = 0;
      for (const int64_t other : dependencies_[index]) {
        ancestors_[index].add(ancestors_[other]);
        if (finish_[other] <= start) continue;
        start = finish_[other];
        home = launches_[other].stream;
      }
      finish_[index] = start + costs_[index].microseconds;
      launches_[index].stream = home;
      if (!costs_[index].earns_stream) continue;

      const int stream = choose_lane(index, lanes, home, start);
      finish_[index] = std::max(start, lanes[stream].finish) + costs_[index].microseconds;
      launches_[index].stream = stream;
      lanes[stream] = {index, finish_[index]};
      ancestors_[index].add(stream, index);
      used_ = std::max(used_, stream + 1);
    }
  }

  /// A free stream if there is one, and among equals the one on which it starts first.
  int choose_lane(int64_t index, const std::vector<Lane>& lanes, int home, double ready) const {
    const auto rank = [&](int stream) {
      return std::pair(!is_free_for(index, stream, lanes[stream]),
                       std::max(ready, lanes[stream].finish) + (stream == home ? 0 : kWaitTime));
    };
    int best = 0;
    for (int stream = 1; stream < limit_; ++stream) {
      if (rank(stream) < rank(best)) best = stream;
    }
    return best;
  }

  /// For each launch, the first earner that depends on it or is it, or `size()`.
  Launches next_earners() const {
    Launches next(size(), size());
    for (int64_t index = size() - 1; index >= 0; --index) {
      if (costs_[index].earns_stream) next[index] = index;
      for (const int64_t other : dependencies_[index]) {
        next[other] = std::min(next[other], next[index]);
      }
    }
    return next;
  }

  /// A follower takes the stream of the operand that ends last. If it has no operand, or would
  /// queue behind an unrelated earner, it takes that of the earner that needs it.
  void place_followers() {
    const Launches next = next_earners();
    std::vector<Lane> lanes(limit_);
    for (int64_t index = 0; index < size(); ++index) {
      int& stream = launches_[index].stream;
      if (costs_[index].earns_stream) {
        lanes[stream].earner = index;
        continue;
      }
      const auto rank = [&](int64_t other) {
        const int own = launches_[other].stream;
        return std::pair(is_free_for(index, own, lanes[own]), finish_[other]);
      };
      const Launches& operands = dependencies_[index];
      const auto best = std::ranges::max_element(operands, {}, rank);
      const bool found = best != operands.end();
      if (found) stream = launches_[*best].stream;
      if (next[index] < size() && !(found && rank(*best).first)) {
        stream = launches_[next[index]].stream;
      }
    }
  }

  /// Only a later launch can imply an earlier one, so those are waited for first.
  void add_waits() {
    std::vector<Clock> streams(used_, Clock(used_));
    std::vector<Clock> finished;
    finished.reserve(size());
    for (int64_t index = 0; index < size(); ++index) {
      Launch& launch = launches_[index];
      Clock& clock = streams[launch.stream];
      launch.waits.clear();
      for (const int64_t other : dependencies_[index]) {
        if (clock.covers(launches_[other].stream, other)) continue;
        launch.waits.insert(launch.waits.begin(), other);
        clock.add(finished[other]);
      }
      clock.add(launch.stream, index);
      finished.push_back(clock);
    }
  }

  std::vector<Launch>& launches_;
  const std::vector<LaunchCost>& costs_;
  const int limit_;
  const std::vector<Launches> dependencies_;
  /// For each launch, the earners that it depends on, through data alone.
  std::vector<Clock> ancestors_;
  std::vector<double> finish_;
  int used_ = 1;
};

}  // namespace

void schedule_streams(Plan& plan, const std::vector<LaunchCost>& costs, int limit,
                      const Aliases& aliases) {
  DETC_ASSERT(limit >= 1 && costs.size() == plan.launches.size());
  plan.streams = Scheduler(plan, costs, limit, aliases).run();
}

}  // namespace detc
