#include "machine/request.h"

namespace cudasim {
namespace {

/// Enters a read of settled bytes as `record` would, if the horizon alone can tell how.
bool keep_quickly(const Order::Horizon& horizon, Cell& cell, Stamp access) {
  // 1 if an earlier access happens before this one, 0 if not, and -1 if it takes more to tell.
  const auto superseded = [&](Stamp other) {
    if (other < horizon.settled) return 1;
    if (other < horizon.concurrent) return -1;
    return stamp::thread(other ^ access) == 0 ? 1 : 0;
  };
  const int first = superseded(cell.others[0]);
  if (first != 0) {
    if (first > 0) cell.others[0] = access;
    return first > 0;
  }
  const int second = stamp::warp(cell.others[0] ^ access) != 0 ? 1 : superseded(cell.others[1]);
  if (second > 0) cell.others[1] = access;
  return second >= 0;
}

int receiver(Receivers receivers, int row, int column) {
  return receivers == Receivers::Rows ? 4 * row + column / 2 : 4 * column + row / 2;
}

}  // namespace

Request::Request(Warp& warp, const Instruction& instruction, Mask lanes, Access access, Shape shape)
    : warp_(warp),
      instruction_(instruction),
      machine_(warp.block->machine),
      lanes_(lanes),
      access_(access),
      shape_(shape) {
  const Slot base = shape.address.base;
  const uint64_t offset = shape.address.offset;
  if (shape.space == Space::Shared || shape.space == Space::Local) {
    // These addresses have 32 bits, in a register of either width.
    const uint64_t window = shape.space == Space::Shared ? kSharedWindow : kLocalWindow;
    for (int lane = 0; lane < kLanes; ++lane) {
      addresses[lane] = window + static_cast<uint32_t>(warp.get(base, lane) + offset);
    }
  } else {
    for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = warp.get(base, lane) + offset;
  }

  if (shape.space == Space::Param) {
    access_parameters(lanes);
    return;
  }
  Mask shared = shape.space == Space::Shared ? lanes : 0;
  Mask local = shape.space == Space::Local ? lanes : 0;
  if (shape.space == Space::Generic) {
    for (const int lane : Lanes{lanes}) {
      if (space_of(lane) == Space::Shared) shared |= bit(lane);
      if (space_of(lane) == Space::Local) local |= bit(lane);
    }
  }
  access_regions(lanes & ~shared & ~local, Space::Global);
  access_regions(shared, Space::Shared);
  access_local(local);
}

Space Request::space_of(int lane) const {
  if (shape_.space != Space::Generic) return shape_.space;
  if (addresses[lane] - kSharedWindow < kWindowBytes) return Space::Shared;
  return addresses[lane] - kLocalWindow < kWindowBytes ? Space::Local : Space::Global;
}

void Request::fault(int lane, Result result, Message problem) const {
  const Space space = space_of(lane);
  const uint64_t address = addresses[lane];
  const uint64_t offset = address - (space == Space::Shared ? kSharedWindow : kLocalWindow);
  std::string place =
      text({"global address ", hex(address), ", ", machine_.memory.locate(address)});
  if (space == Space::Shared) {
    place = text(
        {"shared address ", hex(offset), ", ", shared_region(*warp_.block, offset).locate(offset)});
  } else if (space == Space::Local) {
    place = text({"local address ", hex(offset), " of ", warp_.local.size() / kLanes, " bytes"});
  } else if (space == Space::Param) {
    place = text({"parameter address ", hex(address)});
  }
  constexpr const char* kVerbs[] = {"read", "write", "atomic update"};
  warp_.fault(instruction_, lane, result,
              {kVerbs[static_cast<int>(access_)], " of ", shape_.bytes, " bytes at ", place, ": ",
               text(problem)});
}

Region& Request::region_of(int lane, Space space, uint64_t address, uint32_t bytes) const {
  Region* region = space == Space::Shared ? &shared_region(*warp_.block, address)
                                          : machine_.memory.find(address, bytes);
  if (region == nullptr || !region->holds(address, bytes)) {
    fault(lane, Result::IllegalAddress, {"out of bounds"});
  }
  if (region->read_only && access_ != Access::Read) {
    fault(lane, Result::IllegalAddress, {"constant memory cannot be written"});
  }
  return *region;
}

void Request::access_regions(Mask lanes, Space space) {
  if (lanes == 0) return;
  const Order& order = machine_.order;
  const Stamp first_lane =
      stamp::by(stamp::of(order.now(), instruction_, access_ != Access::Read), warp_.thread(0));
  const uint64_t window = space == Space::Shared ? kSharedWindow : 0;
  const Order::Horizon horizon = order.horizon(space);
  const Stamp readable_span = access_ == Access::Read ? horizon.settled - horizon.fresh : 0;
  const Shape shape = shape_;
  Region* region = nullptr;
  for (const int lane : Lanes{lanes}) {
    const uint64_t address = addresses[lane] - window;
    const uint32_t bytes = shape.lane_bytes != nullptr ? shape.lane_bytes[lane] : shape.bytes;
    if ((address & (shape.bytes - 1)) != 0) fault(lane, Result::MisalignedAddress, {"misaligned"});
    if (region == nullptr || !region->holds(address, bytes)) {
      region = &region_of(lane, space, address, bytes);
    }
    data[lane] = region->at(address);
    Stamp access = stamp::by(first_lane, lane);
    const std::span<Cell> cells = region->cells(address, bytes);
    for (Cell& cell : cells) {
      if (shape.receivers != Receivers::Self) {
        const auto byte = static_cast<int>(&cell - cells.data()) * (cells.size() == 4 ? 4 : 1);
        access = stamp::by(first_lane, receiver(shape.receivers, lane % 8, byte / 2));
      }
      const bool settled =
          cell.writer - horizon.fresh < readable_span && stamp::scope(cell.writer) == Scope::Weak;
      if (!settled || !keep_quickly(horizon, cell, access)) {
        check_fully(lane, cell, access, horizon.fresh);
      }
    }
  }
  if (machine_.counting && shape_.space != Space::Const) count(lanes, space);
}

void Request::check_fully(int lane, Cell& cell, Stamp access, Stamp fresh_from) {
  const Order& order = machine_.order;
  if (cell.writer < fresh_from) cell.writer = 0;
  for (Stamp& other : cell.others) other = other < fresh_from ? 0 : other;
  const Stamp writer = cell.writer;
  const int earlier_lane = static_cast<int>(stamp::thread(writer) % kLanes);
  if (earlier_lane < lane && writer == access - stamp::by(0, lane - earlier_lane) &&
      instruction_.scope == Scope::Weak && (lanes_ & bit(earlier_lane)) != 0 &&
      addresses[earlier_lane] == addresses[lane]) {
    overlapping |= bit(lane);
    return;
  }
  if (const Stamp rival = record(order, cell, access); rival != 0) {
    fault(lane, Result::LaunchFailed, {order.describe_race(rival, access)});
  }
  if (access_ == Access::Write) return;
  if (writer == 0 && !machine_.allow_uninitialized) {
    const bool shared = space_of(lane) == Space::Shared;
    fault(lane, Result::LaunchFailed,
          {"uninitialised memory", shared ? " (or a barrier or a cp.async wait is missing)" : ""});
  }
  if (instruction_.non_coherent && writer >= order.activity_start()) {
    fault(lane, Result::LaunchFailed, {"a .nc load of memory that this kernel wrote"});
  }
}

void Request::access_local(Mask lanes) {
  const uint64_t frame = warp_.local.size() / kLanes;
  for (const int lane : Lanes{lanes}) {
    const uint64_t address = addresses[lane] - kLocalWindow;
    if (address + shape_.bytes > frame) fault(lane, Result::IllegalAddress, {"out of bounds"});
    if (address % shape_.bytes != 0) fault(lane, Result::MisalignedAddress, {"misaligned"});
    data[lane] = &warp_.local[lane * frame + address];
    uint8_t* written = &warp_.local_written[lane * frame + address];
    if (access_ == Access::Write) {
      std::fill_n(written, shape_.bytes, 1);
    } else if (std::count(written, written + shape_.bytes, 0) != 0 &&
               !machine_.allow_uninitialized) {
      fault(lane, Result::LaunchFailed, {"uninitialised memory"});
    }
  }
}

void Request::access_parameters(Mask lanes) {
  const std::vector<uint8_t>& parameters = warp_.block->launch.parameters;
  for (const int lane : Lanes{lanes}) {
    const uint64_t address = addresses[lane];
    if (access_ != Access::Read || address >= parameters.size() ||
        shape_.bytes > parameters.size() - address) {
      fault(lane, Result::IllegalAddress, {"out of bounds"});
    }
    if ((address & (shape_.bytes - 1)) != 0) fault(lane, Result::MisalignedAddress, {"misaligned"});
    data[lane] = const_cast<uint8_t*>(&parameters[address]);
  }
}

void Request::count(Mask lanes, Space space) const {
  Counters& counters = warp_.block->counters;
  const bool reads = access_ == Access::Read;
  if (space == Space::Shared) {
    (reads ? counters.shared_reads : counters.shared_writes).count(addresses, lanes, shape_.bytes);
    return;
  }
  uint64_t active[kLanes];
  size_t count = 0;
  for (const int lane : Lanes{lanes}) active[count++] = addresses[lane];
  (reads ? counters.global_reads : counters.global_writes).count({active, count}, shape_.bytes);
}

}  // namespace cudasim
