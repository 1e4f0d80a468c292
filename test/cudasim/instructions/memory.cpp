#include "instructions/float_format.h"
#include "instructions/lanewise.h"
#include "machine/request.h"

namespace cudasim {
namespace {

using u64 = uint64_t;

u64 read_bytes(const uint8_t* data, int bytes) {
  u64 value = 0;
  std::memcpy(&value, data, bytes);
  return value;
}

template <class Stored, class Held>
void load_element(Held* to, const Request& request, size_t offset, Mask lanes) {
  for (const int lane : Lanes{lanes}) {
    Stored value;
    std::memcpy(&value, request.data[lane] + offset, sizeof value);
    to[lane] = value;
  }
}

void load(Warp& warp, const Instruction& i, Mask lanes) {
  const Request request(warp, i, lanes, Access::Read);
  const int size = i.type.bytes();
  for (int element = 0; element < i.operand_count; ++element) {
    const Slot to = i.operands[element];
    if (size == 4 && !to.wide) {
      load_element<uint32_t>(warp.lanes<uint32_t>(to), request, element * size, lanes);
    } else if (size == 8) {
      load_element<u64>(warp.lanes<u64>(to), request, element * size, lanes);
    } else {
      for (const int lane : Lanes{lanes}) {
        warp.set(to, lane, extend(read_bytes(request.data[lane] + element * size, size), i.type));
      }
    }
  }
  if (i.scope == Scope::Weak) return;
  for (const int lane : Lanes{lanes}) {
    warp.block->machine.order.strong_read(warp.thread(lane), request.addresses[lane], i);
  }
}

void store(Warp& warp, const Instruction& i, Mask lanes) {
  const Request request(warp, i, lanes, Access::Write);
  const int size = i.type.bytes();
  for (const int lane : Lanes{lanes}) {
    for (int element = 0; element < i.operand_count; ++element) {
      const u64 value = warp.get(i.operands[element], lane);
      uint8_t* to = request.data[lane] + element * size;
      if ((request.overlapping & bit(lane)) != 0 && std::memcmp(to, &value, size) != 0) {
        request.fault(lane, Result::LaunchFailed,
                      {"race within a warp: another lane of this store writes another value"});
      }
      size == 4 ? std::memcpy(to, &value, 4) : std::memcpy(to, &value, size);
    }
    if (i.scope != Scope::Weak) {
      warp.block->machine.order.strong_write(warp.thread(lane), request.addresses[lane], i);
    }
  }
  warp.block->machine.idle_polls = 0;
}

Scope take_scope(Decoder& d) {
  return d.choice({"cta", "gpu", "sys"}) == 0 ? Scope::Block : Scope::Device;
}

/// Takes the modifiers that make an access strong. An atomic is strong without any.
void decode_ordering(Decoder& d, bool atomic) {
  Instruction& i = d.instruction;
  const int kind = d.choice({"acquire", "release", "acq_rel", "relaxed", "volatile"});
  if (kind < 0 && !atomic) {
    d.has("weak");
    return;
  }
  i.acquires = kind == 0 || kind == 2;
  i.releases = kind == 1 || kind == 2;
  i.scope = take_scope(d);
  i.flow = Flow::Yield;
}

void skip_cache_hints(Decoder& d) {
  d.choice({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.choice({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  d.choice({"L2::64B", "L2::128B", "L2::256B"});
}

void decode_transfer(Decoder& d) {
  Instruction& i = d.instruction;
  const bool loads = d.opcode() != "st";
  i.run = loads ? load : store;
  decode_ordering(d, false);
  skip_cache_hints(d);
  i.space = d.take_space();
  i.non_coherent = d.opcode() == "ldu" || (loads && d.has("nc"));
  const size_t elements = size_t{1} << (d.choice({"v2", "v4"}) + 1);
  i.type = d.take_type();
  i.bytes = elements * i.type.bytes();
  if (i.bytes == 0 || i.bytes > 16) d.reject({"an access has from 1 to 16 bytes"});
  if (!loads) i.address = d.take_address(i.space);
  const Term& value = d.take_operand();
  const std::span<const Term> values = value.kind == Term::List ? std::span<const Term>(value.items)
                                                                : std::span<const Term>(&value, 1);
  if (values.size() != elements) d.reject({"expected ", elements, " values"});
  for (const Term& term : values) {
    d.append(loads ? d.destination(term, i.type, true) : d.source(term, i.type, true));
  }
  if (loads) i.address = d.take_address(i.space);
}

enum Atomic : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kExchange, kInc, kDec, kCompareSwap };

u64 add_floats(const Instruction& i, u64 a, u64 b) {
  u64 sum = 0;
  for (int at = 0; at < i.type.width(); at += i.type.bits) {
    const auto value = [&](u64 bits) { return unpack_float(bits >> at, i.type, i.flush); };
    sum |= pack_result(i, value(a) + value(b)) << at;
  }
  return sum;
}

u64 updated(const Instruction& i, u64 old, u64 b, u64 c) {
  const bool less =
      i.type.is_signed() ? static_cast<int64_t>(old) < static_cast<int64_t>(b) : old < b;
  switch (static_cast<Atomic>(i.mode)) {
    case kAdd: return i.type.is_float() ? add_floats(i, old, b) : old + b;
    case kMin: return less ? old : b;
    case kMax: return less ? b : old;
    case kAnd: return old & b;
    case kOr: return old | b;
    case kXor: return old ^ b;
    case kExchange: return b;
    case kInc: return less ? old + 1 : 0;
    case kDec: return old == 0 || old > b ? b : old - 1;
    case kCompareSwap: return old == b ? c : old;
  }
  return old;
}

void update(Warp& warp, const Instruction& i, Mask lanes) {
  const Request request(warp, i, lanes, Access::Update);
  Machine& machine = warp.block->machine;
  // Lanes take turns in no promised order.
  const u64 choice = machine.random.next();
  for (u64 turn = 0; turn < kLanes; ++turn) {
    const int lane = static_cast<int>((turn * (choice >> 8 | 1) + choice) % kLanes);
    if ((lanes & bit(lane)) == 0) continue;
    const u64 old = extend(read_bytes(request.data[lane], i.type.bytes()), i.type);
    const u64 value = updated(i, old, extend(warp.get(i.operands[1], lane), i.type),
                              warp.get(i.operands[2], lane));
    std::memcpy(request.data[lane], &value, i.bytes);
    warp.set(i.operands[0], lane, old);
    if (extend(value, i.type) != old) machine.idle_polls = 0;
    machine.order.strong_read(warp.thread(lane), request.addresses[lane], i);
    machine.order.strong_write(warp.thread(lane), request.addresses[lane], i);
  }
}

void decode_atomic(Decoder& d) {
  Instruction& i = d.instruction;
  decode_ordering(d, true);
  i.space = d.take_space();
  i.mode =
      d.required_choice({"add", "min", "max", "and", "or", "xor", "exch", "inc", "dec", "cas"});
  d.has("noftz");
  i.type = d.take_type();
  if (i.type.width() < 16 || (i.type.is_float() && i.mode != kAdd)) d.reject({"unsupported type"});
  i.bytes = i.type.bytes();
  i.flush = i.type == kF32 && i.space != Space::Shared;
  d.opcode() == "atom" ? d.writes(i.type) : d.append(d.temporary(i.bytes == 8));
  i.address = d.take_address(i.space);
  d.reads(i.type);
  if (i.mode == kCompareSwap) d.reads(i.type);
  i.run = update;
}

void decode_fence(Decoder& d) {
  d.choice({"sc", "acq_rel"});
  d.has("gl");
  d.instruction.scope = take_scope(d);
  d.instruction.run = [](Warp& warp, const Instruction& i, Mask lanes) {
    for (const int lane : Lanes{lanes}) warp.block->machine.order.fence(warp.thread(lane), i.scope);
  };
}

/// An asynchronous copy lands as late as it may: until a wait covers it, its destination is
/// uninitialised. Operand 0 is how many bytes come from the source, and the rest are zeros.
void start_copy(Warp& warp, const Instruction& i, Mask lanes) {
  uint32_t sizes[kLanes];
  Mask reading = 0;
  for (const int lane : Lanes{lanes}) {
    const auto operand = static_cast<uint32_t>(warp.get(i.operands[0], lane));
    sizes[lane] = i.mode == 0 ? operand : (operand & 1) != 0 ? 0 : i.bytes;
    if (sizes[lane] > i.bytes) {
      warp.fault(i, lane, Result::IllegalInstruction, {"the source size exceeds the copy's size"});
    }
    if (sizes[lane] != 0) reading |= bit(lane);
  }
  const Request source(warp, i, reading, Access::Read,
                       {Space::Global, i.source_address, i.bytes, sizes});
  const Request destination(warp, i, lanes, Access::Write);
  for (const int lane : Lanes{lanes}) {
    const u64 address = destination.addresses[lane] - kSharedWindow;
    PendingCopy copy{&i, warp.committed_groups[lane], address, {}};
    if (sizes[lane] != 0) std::memcpy(copy.data.data(), source.data[lane], sizes[lane]);
    warp.copies[lane].push_back(copy);
    warp.block->machine.random.poison(destination.data[lane], i.bytes);
    for (Cell& cell : shared_region(*warp.block, address).cells(address, i.bytes)) {
      cell = {0, {cell.writer, 0}};
    }
  }
}

void land(Warp& warp, int lane, const PendingCopy& copy) {
  const Instruction& i = *copy.instruction;
  const Order& order = warp.block->machine.order;
  const Stamp access = stamp::by(stamp::of(order.now(), i, true), warp.thread(lane));
  Region& region = shared_region(*warp.block, copy.address);
  for (Cell& cell : region.cells(copy.address, i.bytes)) {
    if (cell.writer != 0) {
      warp.fault(i, lane, Result::LaunchFailed,
                 {"race: ", region.locate(copy.address), " was written while this copy to it ran"});
    }
    cell = {access};
  }
  std::memcpy(region.at(copy.address), copy.data.data(), i.bytes);
}

void commit_copies(Warp& warp, const Instruction&, Mask lanes) {
  for (const int lane : Lanes{lanes}) ++warp.committed_groups[lane];
}

/// Waits for all but the newest `bytes` groups. Mode 1 commits first.
void wait_for_copies(Warp& warp, const Instruction& i, Mask lanes) {
  if (i.mode == 1) commit_copies(warp, i, lanes);
  for (const int lane : Lanes{lanes}) {
    std::vector<PendingCopy>& copies = warp.copies[lane];
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group + i.bytes < warp.committed_groups[lane]; ++copy) {
      land(warp, lane, *copy);
    }
    copies.erase(copies.begin(), copy);
  }
}

void decode_async_copy(Decoder& d) {
  Instruction& i = d.instruction;
  d.required_choice({"async"});
  d.require_target(80);
  if (const int step = d.choice({"wait_group", "wait_all", "commit_group"}); step >= 0) {
    i.run = step == 2 ? commit_copies : wait_for_copies;
    i.mode = step;
    if (step == 0) i.bytes = d.take_integer();
    return;
  }
  const bool bypasses_l1 = d.required_choice({"ca", "cg"}) == 1;
  skip_cache_hints(d);
  i.space = d.take_space();
  Space from = d.take_space();
  if (i.space != Space::Shared || from != Space::Global) d.reject({"needs .shared.global"});
  i.address = d.take_address(i.space);
  i.source_address = d.take_address(from);
  i.bytes = d.take_integer();
  if (i.bytes != 16 && (bypasses_l1 || (i.bytes != 4 && i.bytes != 8))) {
    d.reject({".ca copies 4, 8 or 16 bytes, and .cg copies 16"});
  }
  i.mode = d.has_operand() && d.is_predicate(d.peek_operand()) ? 1 : 0;
  d.has_operand() ? d.reads(i.mode == 1 ? kPredicate : kU32) : d.append(d.constant(i.bytes));
  i.run = start_copy;
}

constexpr Opcode kOpcodes[] = {{"ld", decode_transfer}, {"ldu", decode_transfer},
                               {"st", decode_transfer}, {"atom", decode_atomic},
                               {"red", decode_atomic},  {"membar", decode_fence},
                               {"fence", decode_fence}, {"cp", decode_async_copy}};

}  // namespace

void copy_parameter(Warp& warp, const Instruction& i, Mask lanes) {
  const size_t frame = warp.local.size() / kLanes;
  for (const int lane : Lanes{lanes}) {
    const size_t to = lane * frame + i.address.offset;
    std::memcpy(&warp.local[to], &warp.local[lane * frame + i.source_address.offset], i.bytes);
    // A structure's padding is passed along with its fields.
    std::memset(&warp.local_written[to], 1, i.bytes);
  }
}

std::span<const Opcode> memory_opcodes() { return kOpcodes; }

}  // namespace cudasim
