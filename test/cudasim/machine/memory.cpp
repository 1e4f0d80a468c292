#include "machine/memory.h"

#include "fault.h"

namespace cudasim {
namespace {

/// Keeps an access among a cell's others, preferring two from different warps.
void keep(const Order& order, Cell& cell, Stamp access, uint32_t thread) {
  if (order.happens_before(cell.others[0], thread)) {
    cell.others[0] = access;
  } else if (stamp::warp(cell.others[0] ^ access) != 0 ||
             order.happens_before(cell.others[1], thread)) {
    cell.others[1] = access;
  }
}

}  // namespace

Region::Region(std::string description, uint64_t address, uint64_t size, Random& random)
    : name(std::move(description)),
      base(address),
      bytes(size),
      data_(std::make_unique_for_overwrite<uint8_t[]>(size)),
      pages_(size / kPageBytes + 2) {
  random.poison(data_.get(), size);
}

void Region::refine(Page& page, int shift) {
  const Cell* coarse = page.cells ? page.cells.get() : &page.whole;
  auto fine = std::make_unique<Cell[]>(kPageBytes >> shift);
  for (uint64_t i = 0; i < kPageBytes >> shift; ++i) fine[i] = coarse[i >> (page.shift - shift)];
  page.cells = std::move(fine);
  page.shift = shift;
}

void Region::initialize(std::span<const uint8_t> contents) {
  std::copy(contents.begin(), contents.end(), data_.get());
  for (Page& page : pages_) page.whole.writer = stamp::kWrites;
}

std::string Region::locate(uint64_t address) const {
  return text({"offset ", address - base, " of ", name, " (", bytes, " bytes at ", hex(base), ")"});
}

Region& GlobalMemory::allocate(const std::string& description, uint64_t bytes, Random& random) {
  constexpr uint64_t kGap = uint64_t{1} << 24;
  // Aligned to the 256 bytes that the driver promises, and no better.
  const uint64_t base = next_ + 256;
  Region& region = regions_.try_emplace(base, description, base, bytes, random).first->second;
  next_ += (bytes / kGap + 2) * kGap;
  used_ += bytes;
  return region;
}

void GlobalMemory::release(uint64_t base) {
  used_ -= regions_.at(base).bytes;
  regions_.erase(base);
}

Region* GlobalMemory::find(uint64_t address, uint64_t count) {
  auto found = regions_.upper_bound(address);
  if (found == regions_.begin()) return nullptr;
  return (--found)->second.holds(address, count) ? &found->second : nullptr;
}

std::string GlobalMemory::locate(uint64_t address) const {
  constexpr uint64_t kNear = uint64_t{1} << 23;
  auto found = regions_.upper_bound(address + kNear);
  if (found != regions_.begin()) {
    const Region& region = (--found)->second;
    if (address < region.base + region.bytes + kNear) return region.locate(address);
  }
  return "near no live allocation";
}

Stamp record(const Order& order, Cell& cell, Stamp access) {
  const uint32_t thread = stamp::thread(access);
  for (const Stamp earlier : {cell.writer, cell.others[0], cell.others[1]}) {
    if (!order.happens_before(earlier, thread) && order.conflict(earlier, access)) return earlier;
  }
  if (!stamp::writes(access)) {
    keep(order, cell, access, thread);
  } else if (stamp::scope(access) == Scope::Weak) {
    cell = {access};
  } else {
    if (!order.happens_before(cell.writer, thread)) keep(order, cell, cell.writer, thread);
    cell.writer = access;
  }
  return 0;
}

uint8_t* access_range(const Order& order, Region& region, uint64_t address, uint64_t count,
                      bool writes, bool allow_uninitialized) {
  const Stamp access = order.now() | (writes ? stamp::kWrites : 0);
  for (uint64_t start = address, length = 0; start < address + count; start += length) {
    length = std::min(address + count - start, Region::kPageBytes - start % Region::kPageBytes);
    const std::span<Cell> cells = region.cells(start, length);
    for (size_t i = 0; i < cells.size(); ++i) {
      const Stamp rival = record(order, cells[i], access);
      if (rival == 0 && (cells[i].writer != 0 || allow_uninitialized)) continue;
      const uint64_t where = start + i * (length / cells.size());
      fail(Result::LaunchFailed,
           {writes ? "write" : "read", " at ", hex(where), ", ", region.locate(where), ": ",
            rival != 0 ? order.describe_race(rival, access) : "uninitialised memory"});
    }
  }
  return region.at(address);
}

}  // namespace cudasim
