#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ptx/syntax.h"

// A kernel as it is executed: decoded once, with its callees linked in.
namespace cudasim {

inline constexpr int kLanes = 32;
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

/// Shared variable i lies in the i-th stride of shared addresses, far from its neighbours, so that
/// running off one is seen. Stride 0 is empty and stride 1 is the dynamic shared memory.
inline constexpr uint64_t kSharedStride = 1 << 20;
/// Where shared and local addresses appear among generic ones. Global ones are unchanged. The low
/// half of a generic address is no shared address, though `cp.async` and `ldmatrix` would take it.
inline constexpr uint64_t kSharedWindow = (uint64_t{1} << 36) + (uint64_t{1} << 30);
inline constexpr uint64_t kLocalWindow = uint64_t{2} << 36;
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;

/// A place in a warp's register file: 32 lanes of 32 bits, or of 64 if wide. Literals and special
/// registers have slots too, so that an instruction has one kind of operand. Offset 0 is no slot.
struct Slot {
  uint32_t offset : 31 = 0;
  uint32_t wide : 1 = 0;
  explicit operator bool() const { return offset != 0; }
};

enum class Flow : uint8_t {
  Next,
  Yield,   ///< As Next, but other threads may see it, so other warps get a turn.
  Branch,  ///< To `targets[0]`.
  Call,    ///< As Branch, and comes back to the next instruction.
  Table,   ///< To `targets[operands[0]]`.
  Exit,
  Barrier,     ///< Waits for the block.
  Collective,  ///< Waits for the lanes in `members` to reach this instruction.
  WarpBarrier  ///< Waits for the lanes in `members` to reach any such instruction.
};

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };
/// Which threads see an access whole. Two accesses that are strong for each other never race.
enum class Scope : uint8_t { Weak, Block, Device };

struct Warp;
struct Instruction;
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);

struct Instruction {
  Handler run = nullptr;
  Slot guard;
  Flow flow = Flow::Next;
  bool guard_negated = false;
  uint8_t operand_count = 0;
  uint8_t mode = 0;  ///< Which variant of the opcode: its handler knows.
  /// Of the lanes of a divergent warp, those at the lowest rank run first.
  uint32_t rank = 0;
  std::array<Slot, 16> operands{};  ///< In the order written, with vectors flattened.

  Type type, source_type;
  Rounding rounding = Rounding::Nearest;
  bool flush = false, saturate = false, relu = false;

  Space space = Space::Generic;
  Scope scope = Scope::Weak;
  bool acquires = false, releases = false, non_coherent = false;
  uint32_t bytes = 0;
  struct Address {
    Slot base;
    uint64_t offset = 0;
  } address, source_address;

  Slot members;
  bool aligned = false;     ///< Whether every thread must execute this very barrier.
  Handler inner = nullptr;  ///< What `run` wraps.
  std::vector<uint32_t> targets;
  uint32_t index = 0;
  int line = 0;
};

struct Kernel {
  struct Constant {
    Slot slot;
    uint64_t value;
  };
  struct Special {
    Slot slot;
    int index;  ///< Into `special_registers()`.
  };
  struct Storage {
    std::string name;
    uint64_t address, bytes;
  };

  std::string name;
  std::vector<Instruction> code;
  uint32_t entry = 0;
  uint32_t register_bytes = 128;
  std::vector<Constant> constants;
  std::vector<Special> specials;
  std::vector<Storage> parameters, shared_variables;
  uint64_t parameter_bytes = 0, shared_bytes = 0, local_bytes = 0;
  uint64_t max_threads = 1024;
  std::vector<uint64_t> required_block;
};

/// Ranks the instructions from `first` on, which are one function, so that lanes which part at a
/// branch meet again as early as they can.
void rank_for_reconvergence(std::vector<Instruction>& code, uint32_t first);

}  // namespace cudasim
