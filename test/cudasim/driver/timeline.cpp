#include "driver/timeline.h"

namespace cudasim {

void Clock::join(const Clock& other) {
  counts.resize(std::max(counts.size(), other.counts.size()));
  for (size_t i = 0; i < other.counts.size(); ++i) counts[i] = std::max(counts[i], other[i]);
}

bool Clock::covers(const Clock& other) const {
  for (size_t i = 0; i < other.counts.size(); ++i) {
    if ((*this)[i] < other[i]) return false;
  }
  return true;
}

size_t Timeline::add_queue() {
  queues_.emplace_back();
  submitted_.counts.push_back(0);
  finished_.counts.push_back(0);
  return queues_.size() - 1;
}

void Timeline::submit(size_t queue, Clock& clock, Task task) {
  constexpr size_t kMostPending = 1 << 14;
  clock.join(host_);
  queues_[queue].pending.push_back({clock, std::move(task)});
  clock.counts.resize(queues_.size());
  clock.counts[queue] = ++submitted_.counts[queue];
  if (++pending_ > kMostPending) run_one();
}

// It tends to stay on one queue, so that one stream often runs far ahead of another.
size_t Timeline::choose_queue() {
  std::vector<size_t> ready;
  for (size_t i = 0; i < queues_.size(); ++i) {
    if (queues_[i].pending.empty() || !finished_.covers(queues_[i].pending.front().after)) continue;
    if (i == last_queue_ && machine_.random.below(2) == 0) return i;
    ready.push_back(i);
  }
  return ready.at(machine_.random.below(ready.size()));
}

void Timeline::run_one() {
  last_queue_ = choose_queue();
  Queue& queue = queues_[last_queue_];
  Pending next = std::move(queue.pending.front());
  queue.pending.pop_front();
  --pending_;

  std::vector<const Activity*> concurrent;
  for (size_t i = 0; i < queues_.size(); ++i) {
    const auto& history = queues_[i].history;
    const size_t unordered = std::min<size_t>(finished_[i] - next.after[i], history.size());
    for (auto one = history.end() - unordered; one != history.end(); ++one) {
      concurrent.push_back(&*one);
    }
  }
  Activity& activity = queue.history.emplace_back(std::move(next.task.activity));
  machine_.order.begin(activity, std::move(concurrent));
  try {
    next.task.run();
  } catch (const Fault& fault) {
    failure_ = fault.result;
    fail(fault.result, {activity.name, ", ", fault.what()});
  }
  machine_.order.end();
  ++finished_.counts[last_queue_];
}

void Timeline::wait_for(const Clock& clock) {
  while (!finished_.covers(clock)) run_one();
  host_.join(clock);
  // Work that is still pending was submitted earlier, and may yet race with what has finished.
  if (pending_ != 0) return;
  for (size_t i = 0; i < queues_.size(); ++i) {
    auto& history = queues_[i].history;
    while (history.size() > finished_[i] - host_[i]) history.pop_front();
  }
}

bool Timeline::poll(const Clock& clock) {
  if (!finished_.covers(clock)) {
    run_one();
    return false;
  }
  wait_for(clock);
  return true;
}

void Timeline::check_alive() const {
  if (failure_) fail(*failure_, {});
}

}  // namespace cudasim
