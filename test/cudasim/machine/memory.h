#pragma once

#include <algorithm>
#include <span>

#include "machine/order.h"
#include "random.h"

namespace cudasim {

/// The history of a word or a byte: its last write, and two accesses since that are not ordered.
struct Cell {
  Stamp writer = 0;
  Stamp others[2] = {0, 0};
};

/// One allocation or shared variable: its bytes and their history.
class Region {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  Region(std::string description, uint64_t address, uint64_t size, Random& random);

  bool holds(uint64_t address, uint64_t count) const {
    return address - base < bytes && count <= bytes - (address - base);
  }
  uint8_t* at(uint64_t address) const { return data_.get() + (address - base); }

  /// The cells of a range that lies in one page.
  std::span<Cell> cells(uint64_t address, uint64_t count) {
    Page& page = pages_[address / kPageBytes - base / kPageBytes];
    if (page.shift > 2 || (page.shift == 2 && (address | count) % 4 != 0)) {
      if (count < kPageBytes) refine(page, (address | count) % 4 == 0 ? 2 : 0);
    }
    Cell* first = page.cells ? page.cells.get() : &page.whole;
    return {first + (address % kPageBytes >> page.shift), count >> page.shift};
  }

  /// Gives a fresh region contents that come before all work.
  void initialize(std::span<const uint8_t> contents);
  /// Where an address lies, in words: "offset 4 of ...".
  std::string locate(uint64_t address) const;

  std::string name;
  uint64_t base, bytes;
  bool read_only = false;

 private:
  /// A page has one cell until a part of it is touched, then one a word, then one a byte.
  struct Page {
    int shift = 12;
    Cell whole;
    std::unique_ptr<Cell[]> cells;
  };
  static void refine(Page& page, int shift);

  std::unique_ptr<uint8_t[]> data_;
  std::vector<Page> pages_;
};

/// Device memory. Its addresses are not the host's, are never reused, and have wide gaps.
class GlobalMemory {
 public:
  Region& allocate(const std::string& description, uint64_t bytes, Random& random);
  void release(uint64_t base);
  /// The region that holds the range, or null.
  Region* find(uint64_t address, uint64_t count);
  /// Where an address lies, relative to the nearest region.
  std::string locate(uint64_t address) const;
  uint64_t used() const { return used_; }

 private:
  std::map<uint64_t, Region> regions_;
  uint64_t next_ = uint64_t{1} << 40;
  uint64_t used_ = 0;
};

/// Checks an access against a cell's history and enters it there. Gives the access that it races
/// with, or 0.
Stamp record(const Order& order, Cell& cell, Stamp access);

/// Checks and records a copy's or a fill's access to a whole range, and gives its bytes.
uint8_t* access_range(const Order& order, Region& region, uint64_t address, uint64_t count,
                      bool writes, bool allow_uninitialized);

}  // namespace cudasim
