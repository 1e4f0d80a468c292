#include "runtime/cpu/team.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/cpu/machine.h"
#include "runtime/cpu/pool.h"

namespace detc::cpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A claim takes this fraction of what is left of a share: few claims, and small ones at the end.
constexpr uint32_t kClaimDivisor = 3;
/// How long a waiting thread keeps its CPU, before it offers it to any other that is ready.
constexpr auto kSpinTime = 100us;
/// How long a worker waits for the next launch, before it goes back to the pool to sleep.
constexpr auto kIdleTime = 1ms;

constexpr uint64_t pack(uint64_t first, uint64_t last) { return first << 32 | last; }

/// Returns whether `ready` came true before `limit` had passed.
template <class Ready>
bool spin_until(Ready ready, Clock::duration limit = Clock::duration::max()) {
  constexpr int kLooksPerClockRead = 32;
  if (ready()) return true;
  const Clock::time_point start = Clock::now();
  while (true) {
    for (int look = 0; look < kLooksPerClockRead; ++look) {
      if (ready()) return true;
      relax();
    }
    const Clock::duration waited = Clock::now() - start;
    if (waited > limit) return false;
    if (waited > kSpinTime) std::this_thread::yield();
  }
}

}  // namespace

Team::Team(int threads, std::byte* scratch, size_t scratch_stride)
    : scratch_(scratch),
      scratch_stride_(scratch_stride),
      shares_(threads),
      seated_(threads),
      empty_seats_(threads - 1) {
  if (threads == 1) return;
  pool_ = &Pool::current();
  pool_->enrol(*this);
}

Team::~Team() {
  if (pool_ != nullptr && pool_ == &Pool::current()) pool_->withdraw(*this);
}

void Team::launch(CpuKernel kernel, void* const* arguments, int64_t tasks) {
  // A team from before a `fork` has lost its pool.
  if (tasks == 1 || pool_ == nullptr || pool_ != &Pool::current()) {
    return launch_alone(kernel, arguments, tasks);
  }
  const int64_t tasks_per_unit = ceil_div(tasks, INT32_MAX);
  const int64_t units = ceil_div(tasks, tasks_per_unit);
  const int64_t seats = std::min<int64_t>(threads(), units);
  unfinished_.store(units, std::memory_order_relaxed);
  job_ = {kernel, arguments, tasks, tasks_per_unit};
  for (int64_t seat = 0; seat < seats; ++seat) {
    shares_[seat].range.store(pack(units * seat / seats, units * (seat + 1) / seats),
                              std::memory_order_release);
  }
  busy_.store(true, std::memory_order_relaxed);
  ++launches_;
  if (empty_seats_ > 0 && !queued_) pool_->request(*this);
  work(0);
  spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
}

int64_t Team::drain(int share, int seat) {
  std::atomic<uint64_t>& range = shares_[share].range;
  int64_t done = 0;
  // A stale `seen` is harmless: a claim succeeds only on the range of the launch that is running.
  for (uint64_t seen = range.load(std::memory_order_relaxed);;) {
    const auto first = static_cast<uint32_t>(seen >> 32);
    const auto last = static_cast<uint32_t>(seen);
    if (first == last) return done;
    const int64_t count = ceil_div(last - first, kClaimDivisor);
    const int64_t start = share == seat ? first : last - count;
    const uint64_t rest = share == seat ? pack(first + count, last) : pack(first, start);
    if (!range.compare_exchange_weak(seen, rest, std::memory_order_acquire,
                                     std::memory_order_relaxed)) {
      continue;
    }
    job_.kernel(job_.arguments, start * job_.tasks_per_unit,
                std::min((start + count) * job_.tasks_per_unit, job_.tasks),
                scratch_ + seat * scratch_stride_);
    done += count;
    seen = rest;
  }
}

void Team::work(int seat) {
  int64_t done = 0;
  for (int step = 0; step < threads(); ++step) done += drain((seat + step) % threads(), seat);
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

uint64_t Team::serve(int seat) {
  while (true) {
    const uint64_t seen = launches_;
    work(seat);
    const auto launched = [&] { return launches_ != seen; };
    const auto wanted_elsewhere = [&] { return !busy_ && pool_->queued_teams() > int{queued_}; };
    spin_until([&] { return launched() || closing_ || wanted_elsewhere(); }, kIdleTime);
    if (!launched()) return seen;
  }
}

}  // namespace detc::cpu
