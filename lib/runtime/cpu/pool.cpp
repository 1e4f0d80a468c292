#include "runtime/cpu/pool.h"

#include <pthread.h>

#include <algorithm>

#include "runtime/cpu/machine.h"
#include "runtime/cpu/team.h"
#include "runtime/cpu/threads.h"

namespace detc::cpu {

Pool& Pool::current() {
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  return *pool;
}

void Pool::enrol(const Team& team) {
  const int seats = team.threads() - 1;
  const int cpus = available_cpus();
  const std::lock_guard lock(mutex_);
  queue_.reserve(teams_ + 1);
  const int wanted = std::max(seats, std::min(seats_ + seats, cpus - 1));
  for (; workers_ < wanted; ++workers_) start_worker();
  ++teams_;
  seats_ += seats;
}

void Pool::withdraw(Team& team) {
  std::unique_lock lock(mutex_);
  team.closing_ = true;
  set_queued(team, false);
  seat_left_.wait(lock, [&] { return team.empty_seats_ == team.threads() - 1; });
  --teams_;
  seats_ -= team.threads() - 1;
}

void Pool::request(Team& team) {
  {
    const std::lock_guard lock(mutex_);
    set_queued(team, team.empty_seats_ > 0);
  }
  requested_.notify_one();
}

void Pool::start_worker() {
  const pthread_t thread =
      start_thread([](void* pool) -> void* { static_cast<Pool*>(pool)->work(); }, this);
  pthread_setname_np(thread, "detc-worker");
  pthread_detach(thread);
}

void Pool::work() {
  move_to_process_cpus();
  const StandardFloatMode mode;
  std::unique_lock lock(mutex_);
  while (true) {
    requested_.wait(lock, [&] { return !queue_.empty(); });
    Team& team = *queue_.front();
    const int seat = take_seat(team);
    const bool more_wanted = !queue_.empty();
    lock.unlock();
    // Each worker wakes two more, so that the caller pays for one wake-up alone.
    for (int i = 0; more_wanted && i < 2; ++i) requested_.notify_one();
    const uint64_t launches_seen = team.serve(seat);
    lock.lock();
    leave_seat(team, seat, launches_seen);
  }
}

int Pool::take_seat(Team& team) {
  const auto seat = std::find(team.seated_.begin() + 1, team.seated_.end(), false);
  *seat = true;
  set_queued(team, --team.empty_seats_ > 0);
  return static_cast<int>(seat - team.seated_.begin());
}

void Pool::leave_seat(Team& team, int seat, uint64_t launches_seen) {
  team.seated_[seat] = false;
  ++team.empty_seats_;
  set_queued(team, false);
  // A launch is counted before its caller looks for empty seats. So either the caller sees this
  // one and asks again, or the launch is seen here.
  if (team.closing_) {
    seat_left_.notify_all();
  } else if (team.launches_ != launches_seen) {
    set_queued(team, true);
  }
}

void Pool::set_queued(Team& team, bool queued) {
  if (team.queued_ == queued) return;
  if (queued) {
    queue_.push_back(&team);
  } else {
    std::erase(queue_, &team);
  }
  team.queued_ = queued;
  queued_teams_.store(static_cast<int>(queue_.size()), std::memory_order_relaxed);
}

}  // namespace detc::cpu
