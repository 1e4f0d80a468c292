#pragma once

#include <bit>

#include "fault.h"
#include "machine/counters.h"
#include "machine/memory.h"

namespace cudasim {

/// What outlives a launch.
struct Machine {
  explicit Machine(uint64_t seed) : random(seed) {}

  Random random;
  GlobalMemory memory;
  Order order;
  int capability = 0;  ///< It decides how tensor cores add.
  bool allow_uninitialized = false;
  bool counting = false;
  uint32_t resident_blocks = 1;
  /// Strong accesses that have changed nothing since memory last changed or a block started.
  uint64_t idle_polls = 0;
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dim3 grid, block;
  uint32_t dynamic_shared_bytes = 0;
  std::vector<uint8_t> parameters;
};

/// Runs every block, in an order from the seed. The resident ones take turns, which end only at
/// strong accesses to global memory: without a race, nothing else can tell who ran first. The
/// machine's order has begun the activity.
void run_launch(Machine& machine, const Launch& launch, Counters& counters);

/// The state of a resident block. Its storage serves another once that has ended.
struct Block {
  Machine& machine;
  const Launch& launch;
  Counters& counters;
  Dim3 position;
  std::vector<Region> shared;  ///< One for each stride of shared addresses.
  std::vector<Warp> warps;
  Mask ready = 0;  ///< The warps that can run. None, if the block has ended.
  bool gives_way = false;
  Order::BlockOrder order;  ///< While others have their turns.
};

/// A `cp.async` that no wait has yet covered.
struct PendingCopy {
  const Instruction* instruction;
  uint64_t group, address;
  std::array<uint8_t, 16> data;
};

struct Warp {
  template <class T>
  T* lanes(Slot slot) const {
    return reinterpret_cast<T*>(reinterpret_cast<uint8_t*>(registers.get()) + slot.offset);
  }
  uint64_t get(Slot slot, int lane) const {
    return slot.wide ? lanes<uint64_t>(slot)[lane] : lanes<uint32_t>(slot)[lane];
  }
  void set(Slot slot, int lane, uint64_t value) const {
    if (slot.wide) {
      lanes<uint64_t>(slot)[lane] = value;
    } else {
      lanes<uint32_t>(slot)[lane] = static_cast<uint32_t>(value);
    }
  }
  /// The lanes in which a predicate holds.
  Mask where(Slot predicate) const {
    const uint32_t* values = lanes<uint32_t>(predicate);
    Mask mask = 0;
    for (int lane = 0; lane < kLanes; ++lane) mask |= values[lane] << 31 >> (31 - lane);
    return mask;
  }
  uint32_t thread(int lane) const { return index * kLanes + lane; }
  /// Throws, naming the kernel, the PTX line, the block and the thread.
  [[noreturn]] void fault(const Instruction& instruction, int lane, Result result,
                          Message message) const;

  struct alignas(64) CacheLine {
    uint8_t bytes[64];
  };

  Block* block = nullptr;
  uint32_t index = 0;
  std::unique_ptr<CacheLine[]> registers;
  Mask present = 0;     ///< The lanes that the block's size gives this warp.
  Mask alive = 0;       ///< Those that have not exited.
  Mask at_barrier = 0;  ///< Those that wait for the block.
  Mask waiting = 0;     ///< Those that wait for other lanes.
  std::array<uint32_t, kLanes> pc{};
  std::vector<uint8_t> local, local_written;  ///< Lane after lane.
  std::array<std::vector<PendingCopy>, kLanes> copies;
  std::array<uint64_t, kLanes> committed_groups{};
};

/// Iterates over the lanes of a mask: `for (int lane : Lanes{mask})`.
struct Lanes {
  Mask mask;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const Lanes&) const = default;
};

inline Mask bit(int lane) { return Mask{1} << lane; }

}  // namespace cudasim
