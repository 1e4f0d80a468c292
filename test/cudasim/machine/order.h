#pragma once

#include <array>
#include <map>
#include <memory>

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
  std::vector<std::pair<Stamp, uint64_t>> blocks;  ///< Each one's first stamp and index.

  std::string describe(Stamp access) const;
};

/// Knows which earlier accesses happen before the present one. Activities run one at a time, and
/// so do a kernel's blocks, so each owns a range of epochs and most answers are one comparison.
class Order {
 public:
  /// `concurrent` are the finished activities that no wait orders before this one.
  void begin(Activity& activity, std::vector<const Activity*> concurrent);
  void end() { current_->end = tick(); }
  void begin_block(uint64_t index);
  void block_barrier() { barrier_ = tick(); }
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
    const Stamp concurrent = has_fine_order_ ? now_ : barrier_;
    if (space == Space::Shared) return {block_start_, barrier_, concurrent};
    return {1, settled_, concurrent};
  }

  bool happens_before(Stamp earlier, uint32_t thread) const {
    if (earlier < settled_) return true;
    if (earlier >= block_start_) {
      if (earlier < barrier_ || stamp::thread(earlier) == thread) return true;
    } else if (earlier < activity_start_) {
      return concurrent_owner(earlier) == nullptr;
    }
    return has_fine_order_ && finely_ordered(earlier, thread);
  }
  /// Whether two accesses to the same bytes, which nothing orders, are a race.
  bool conflict(Stamp earlier, Stamp access) const;
  /// "race between ...: ..." for a conflict.
  std::string describe_race(Stamp earlier, Stamp access) const;

 private:
  /// What a release makes visible: its block up to a barrier, and its thread up to `time`.
  struct Release {
    Stamp block_start = 0, barrier = 0, time = 0;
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

  Stamp tick() { return now_ += stamp::kEpoch; }
  const Activity* concurrent_owner(Stamp access) const;
  bool finely_ordered(Stamp earlier, uint32_t thread) const;
  bool seen_through_warp(Stamp earlier, uint32_t thread) const;
  bool published(Stamp earlier, uint64_t location, const Acquired& acquired) const;
  Release release_by(uint32_t thread, Scope scope);

  Stamp now_ = 0, settled_ = 0, activity_start_ = 0, block_start_ = 0, barrier_ = 0;
  Activity* current_ = nullptr;
  std::vector<const Activity*> concurrent_;
  bool has_fine_order_ = false;  ///< Whether this block has had a warp barrier or an acquire.
  std::array<Stamp, kLanes> whole_warp_barrier_{};
  std::vector<WarpClocks> warp_clocks_;
  std::map<uint32_t, ThreadOrder> threads_;
  std::map<uint64_t, std::vector<Release>> releases_;
};

}  // namespace cudasim
