#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <utility>

#include "ptx/kernel.h"

namespace cudasim {

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t{x} * y * z; }
  Dim3 position_of(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
  std::string text() const;
};

/// One access, in 64 bits: from the top, its epoch, instruction, thread, whether it wrote, and its
/// scope. The epoch rises at every synchronisation, so stamps compare as times. 0 is no access.
using Stamp = uint64_t;

namespace stamp {
inline constexpr Stamp kEpoch = Stamp{1} << 31;
inline constexpr Stamp kWrites = 4;
inline constexpr uint32_t kUnknownInstruction = (1 << 18) - 1;

inline Stamp of(Stamp now, const Instruction& instruction, bool writes) {
  return now | Stamp{std::min(instruction.index, kUnknownInstruction)} << 13 |
         (writes ? kWrites : 0) | static_cast<Stamp>(instruction.scope);
}
inline Stamp by(Stamp access, uint32_t thread) { return access | thread << 3; }
inline uint32_t thread(Stamp access) { return access >> 3 & 1023; }
inline uint32_t warp(Stamp access) { return thread(access) / kLanes; }
inline uint32_t instruction(Stamp access) { return access >> 13 & kUnknownInstruction; }
inline bool writes(Stamp access) { return (access & kWrites) != 0; }
inline Scope scope(Stamp access) { return static_cast<Scope>(access & 3); }
}  // namespace stamp

/// A launch, copy or fill that has run: enough to say who made an access in [first, end).
struct Activity {
  std::string name;
  Stamp first = 0, end = 0;
  std::shared_ptr<const Kernel> kernel;
  Dim3 grid, block;
  std::vector<std::pair<Stamp, uint64_t>> blocks;  ///< Each turn's first stamp, and its block.

  uint64_t block_of(Stamp access) const;
  std::string describe(Stamp access) const;
};

/// Knows which earlier accesses happen before the present one. Activities run one at a time, and a
/// kernel's blocks take turns. Each turn owns a range of epochs, so most answers are one
/// comparison.
class Order {
  /// What a release makes visible: its block up to a barrier, and its thread up to `time`.
  struct Release {
    uint64_t block = 0;
    Stamp barrier = 0, time = 0;
    uint32_t thread = 0;
    Scope scope = Scope::Weak;
  };
  /// The first `count` releases at some location, as one thread knows them since `time`.
  struct Acquired {
    size_t count = 0;
    Stamp time = 0;
    Scope scope = Scope::Weak;
  };
  struct ThreadOrder {
    Release fence;
    std::map<uint64_t, size_t> observed;
    std::map<uint64_t, Acquired> acquired;
  };
  /// For each pair of lanes, the time before which the first has seen all of the second.
  using WarpClocks = std::array<std::array<Stamp, kLanes>, kLanes>;

 public:
  /// All that is known about one block.
  struct BlockOrder {
    uint64_t index = 0;
    Stamp start = 0, barrier = 0;
    bool has_fine_order = false;  ///< Whether it has had a warp barrier or an acquire.
    std::array<Stamp, kLanes> whole_warp_barrier{};
    std::vector<WarpClocks> warp_clocks;
    std::map<uint32_t, ThreadOrder> threads;
  };

  /// `concurrent` are the finished activities that no wait orders before this one.
  void begin(Activity& activity, std::vector<const Activity*> concurrent);
  void end() { current_->end = tick(); }
  void begin_block(uint64_t index);
  BlockOrder suspend_block() { return std::exchange(block_, {}); }
  void resume_block(BlockOrder block);
  void block_barrier() { block_.barrier = tick(); }
  void warp_barrier(uint32_t warp, Mask lanes);
  void fence(uint32_t thread, Scope scope);
  /// Strong accesses carry fences from thread to thread. `location` is a generic address.
  void strong_read(uint32_t thread, uint64_t location, const Instruction& instruction);
  void strong_write(uint32_t thread, uint64_t location, const Instruction& instruction);

  Stamp now() const { return now_; }
  Stamp activity_start() const { return activity_start_; }

  /// What holds for every thread of the running block, in one state space.
  struct Horizon {
    Stamp fresh;       ///< Earlier accesses were to an earlier life of the memory.
    Stamp settled;     ///< Earlier accesses happen before the present.
    Stamp concurrent;  ///< Other threads' accesses from here on do not.
  };
  Horizon horizon(Space space) const {
    const Stamp concurrent = block_.has_fine_order ? now_ : block_.barrier;
    if (space == Space::Shared) return {block_.start, block_.barrier, concurrent};
    return {1, settled_, std::max(concurrent, turn_start_)};
  }

  bool happens_before(Stamp earlier, uint32_t thread) const {
    if (earlier < settled_) return true;
    if (is_own(earlier)) {
      if (earlier < block_.barrier || stamp::thread(earlier) == thread) return true;
    } else if (earlier < activity_start_) {
      return concurrent_owner(earlier) == nullptr;
    }
    return block_.has_fine_order && finely_ordered(earlier, thread);
  }
  /// Whether two accesses to the same bytes, which nothing orders, are a race.
  bool conflict(Stamp earlier, Stamp access) const;
  /// "race between ...: ..." for a conflict.
  std::string describe_race(Stamp earlier, Stamp access) const;

 private:
  Stamp tick() { return now_ += stamp::kEpoch; }
  void begin_turn();
  /// Whether the running block made the access.
  bool is_own(Stamp access) const {
    return access >= turn_start_ ||
           (access >= block_.start && current_->block_of(access) == block_.index);
  }
  const Activity* concurrent_owner(Stamp access) const;
  bool finely_ordered(Stamp earlier, uint32_t thread) const;
  bool seen_through_warp(Stamp earlier, uint32_t thread) const;
  bool published(Stamp earlier, uint64_t location, const Acquired& acquired) const;
  Release release_by(uint32_t thread, Scope scope);

  Stamp now_ = 0, settled_ = 0, activity_start_ = 0, turn_start_ = 0;
  Activity* current_ = nullptr;
  std::vector<const Activity*> concurrent_;
  BlockOrder block_;
  std::map<uint64_t, std::vector<Release>> releases_;
};

}  // namespace cudasim
