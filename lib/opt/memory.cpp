#include "opt/memory.h"

#include <map>
#include <set>

namespace detc {
namespace {

/// A best-fit allocator that grows at its end.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t allocate(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      take_gap(offset);
      if (room > bytes) add_gap(offset + bytes, room - bytes);
      return offset;
    }
    const int64_t offset = take_gap_ending_at(size_);
    size_ = offset + bytes;
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (gaps_.contains(end)) end += take_gap(end);
    offset = take_gap_ending_at(offset);
    add_gap(offset, end - offset);
  }

 private:
  void add_gap(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    by_size_.insert({bytes, offset});
  }

  int64_t take_gap(int64_t offset) {
    const int64_t bytes = gaps_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  /// Returns where that gap starts, or `end` if there is none.
  int64_t take_gap_ending_at(int64_t end) {
    const auto after = gaps_.lower_bound(end);
    if (after == gaps_.begin()) return end;
    const auto [offset, bytes] = *std::prev(after);
    return offset + bytes == end ? end - take_gap(offset) : end;
  }

  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

}  // namespace

void plan_memory(Plan& plan) {
  std::vector<int64_t> uses(plan.buffers.size());
  for (const Launch& launch : plan.launches) {
    for (const Argument& argument : launch.arguments) ++uses[argument.buffer];
  }
  const auto footprint = [](const Buffer& buffer) {
    return round_up(buffer.bytes, kBufferAlignment);
  };
  Arena arena;
  std::vector<bool> placed(plan.buffers.size());
  for (const Launch& launch : plan.launches) {
    for (const auto& [id, writes] : launch.arguments) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.space != Space::Arena || placed[id]) continue;
      buffer.offset = arena.allocate(footprint(buffer));
      placed[id] = true;
    }
    for (const auto& [id, writes] : launch.arguments) {
      const Buffer& buffer = plan.buffers[id];
      if (placed[id] && --uses[id] == 0) arena.release(buffer.offset, footprint(buffer));
    }
  }
  plan.arena_bytes = arena.size();
}

}  // namespace detc
