#pragma once

#include "machine/block.h"

namespace cudasim {

enum class Access : uint8_t { Read, Write, Update };
/// Who reads what a lane addresses: that lane, or those among which `ldmatrix` deals the row, as a
/// row or as a column.
enum class Receivers : uint8_t { Self, Rows, Columns };

/// One warp's access to memory. Constructing it checks every lane's bounds, alignment, history and
/// initialisation, and records and counts the access. The instruction then moves the bytes.
class Request {
 public:
  struct Shape {
    Space space;
    Instruction::Address address;
    uint32_t bytes;
    /// Where given, how many of the bytes each lane touches.
    const uint32_t* lane_bytes = nullptr;
    Receivers receivers = Receivers::Self;
  };

  Request(Warp& warp, const Instruction& instruction, Mask lanes, Access access, Shape shape);
  Request(Warp& warp, const Instruction& instruction, Mask lanes, Access access)
      : Request(warp, instruction, lanes, access,
                {instruction.space, instruction.address, instruction.bytes}) {}

  /// The lanes that write where another lane of this request does. That is no race if they
  /// write the same value, which is for the instruction to check.
  Mask overlapping = 0;
  uint64_t addresses[kLanes];  ///< Generic ones.
  uint8_t* data[kLanes];

  [[noreturn]] void fault(int lane, Result result, Message problem) const;

 private:
  void access_regions(Mask lanes, Space space);
  void access_local(Mask lanes);
  void access_parameters(Mask lanes);
  Region& region_of(int lane, Space space, uint64_t address, uint32_t bytes) const;
  void check_fully(int lane, Cell& cell, Stamp access, Stamp fresh_from);
  void count(Mask lanes, Space space) const;
  Space space_of(int lane) const;

  Warp& warp_;
  const Instruction& instruction_;
  Machine& machine_;
  Mask lanes_;
  Access access_;
  Shape shape_;
};

/// The shared variable or dynamic shared memory that an address is in or near.
inline Region& shared_region(Block& block, uint64_t address) {
  const uint64_t index = (address + kSharedStride / 2) / kSharedStride;
  return block.shared[index < block.shared.size() ? index : 0];
}

}  // namespace cudasim
