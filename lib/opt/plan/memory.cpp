#include "opt/plan/memory.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <numeric>
#include <optional>

#include "opt/plan/clock.h"
#include "opt/plan/timeline.h"

namespace detc {
namespace {

/// Packing may compare this many pairs of buffers, and so many more per buffer.
constexpr int64_t kPairBudget = 1 << 19, kPairsPerBuffer = 64;

/// An arena buffer. Lives are kept in the order in which they start.
struct Life {
  int64_t buffer, bytes;
  int64_t first, last;  ///< Launches.
  Clock finished_before;
  Clock uses;
  int64_t offset = 0;

  bool follows(const Life& earlier) const { return finished_before.covers(earlier.uses); }
};

std::vector<Life> find_lives(const Plan& plan, const std::vector<Launch>& launches) {
  std::vector<Life> lives;
  std::vector<int64_t> places(plan.buffers.size(), -1);
  std::vector<Clock> streams(plan.streams, Clock(plan.streams));
  std::vector<Clock> finished;
  for (const Launch& launch : launches) {
    const int64_t index = std::ssize(finished);
    Clock& clock = streams[launch.stream];
    for (const int64_t wait : launch.waits) clock.add(finished[wait]);
    for (const auto& [id, writes] : launch.arguments) {
      if (plan.buffers[id].space != Space::Arena) continue;
      if (places[id] < 0) {
        places[id] = std::ssize(lives);
        const int64_t bytes = round_up(plan.buffers[id].bytes, kBufferAlignment);
        lives.push_back({id, bytes, index, index, clock, Clock(plan.streams)});
      }
      lives[places[id]].last = index;
      lives[places[id]].uses.add(launch.stream, index);
    }
    clock.add(launch.stream, index);
    finished.push_back(clock);
  }
  return lives;
}

int64_t most_live_bytes(const std::vector<Life>& lives, size_t launches) {
  std::vector<int64_t> bytes(launches + 1);
  for (const Life& life : lives) {
    bytes[life.first] += life.bytes;
    bytes[life.last + 1] -= life.bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return std::ranges::max(bytes);
}

/// For each life, those with which it cannot share bytes.
using Conflicts = std::vector<std::vector<int32_t>>;

/// Nothing, if that takes more than the budget.
std::optional<Conflicts> find_conflicts(const std::vector<Life>& lives) {
  const auto count = int32_t(lives.size());
  // What has finished before a life and all later ones.
  std::vector<Clock> horizons;
  horizons.reserve(count);
  for (const Life& life : lives) horizons.push_back(life.finished_before);
  for (int32_t i = count - 1; i > 0; --i) horizons[i - 1].intersect(horizons[i]);

  Conflicts conflicts(count);
  std::vector<int32_t> open;
  int64_t budget = kPairBudget + kPairsPerBuffer * count;
  for (int32_t i = 0; i < count; ++i) {
    std::erase_if(open, [&](int32_t other) { return horizons[i].covers(lives[other].uses); });
    budget -= std::ssize(open);
    if (budget < 0) return std::nullopt;
    for (const int32_t other : open) {
      if (lives[i].follows(lives[other])) continue;
      conflicts[i].push_back(other);
      conflicts[other].push_back(i);
    }
    open.push_back(i);
  }
  return conflicts;
}

/// Largest first, each buffer takes the lowest offset that its conflicts leave.
void pack(std::vector<Life>& lives, const Conflicts& conflicts) {
  std::vector<int32_t> order(lives.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t i) { return std::pair(-lives[i].bytes, i); });
  std::vector<bool> placed(lives.size());
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const int32_t i : order) {
    taken.clear();
    for (const int32_t other : conflicts[i]) {
      if (placed[other]) taken.emplace_back(lives[other].offset, lives[other].bytes);
    }
    std::ranges::sort(taken);
    Life& life = lives[i];
    for (const auto& [offset, bytes] : taken) {
      if (life.offset + life.bytes <= offset) break;
      life.offset = std::max(life.offset, offset + bytes);
    }
    placed[i] = true;
  }
}

/// Rounds up, by less than a quarter, to one of four sizes per power of two.
int64_t size_class(int64_t bytes) {
  return round_up(bytes, std::max(kBufferAlignment, int64_t(std::bit_floor(uint64_t(bytes)) / 4)));
}

/// In linear time: each buffer takes the place of a finished one of its size class.
void recycle(std::vector<Life>& lives, const std::vector<Launch>& launches) {
  std::vector<std::vector<const Life*>> ending(launches.size());
  for (const Life& life : lives) ending[life.last].push_back(&life);
  // By size class, then by the stream of the last use, oldest first.
  std::map<int64_t, std::map<int, std::deque<const Life*>>> spare;
  int64_t ended = 0, size = 0;
  for (Life& life : lives) {
    for (; ended < life.first; ++ended) {
      for (const Life* old : ending[ended]) {
        spare[size_class(old->bytes)][launches[ended].stream].push_back(old);
      }
    }
    life.offset = size;
    for (auto& [stream, queue] : spare[size_class(life.bytes)]) {
      if (queue.empty()) continue;
      const bool oldest = life.follows(*queue.front());
      if (!oldest && !life.follows(*queue.back())) continue;
      life.offset = (oldest ? queue.front() : queue.back())->offset;
      oldest ? queue.pop_front() : queue.pop_back();
      break;
    }
    if (life.offset == size) size += size_class(life.bytes);
  }
}

}  // namespace

void plan_memory(Plan& plan) {
  const std::vector<Launch> timeline =
      plan.steps.empty() ? std::vector<Launch>() : timeline_of(plan);
  const std::vector<Launch>& launches = plan.steps.empty() ? plan.launches : timeline;
  std::vector<Life> lives = find_lives(plan, launches);
  const std::optional<Conflicts> conflicts = find_conflicts(lives);
  conflicts ? pack(lives, *conflicts) : recycle(lives, launches);
  plan.arena_bytes = 0;
  for (const Life& life : lives) {
    plan.buffers[life.buffer].offset = life.offset;
    plan.arena_bytes = std::max(plan.arena_bytes, life.offset + life.bytes);
  }
  plan.arena_lower_bound = most_live_bytes(lives, launches.size());
}

}  // namespace detc
