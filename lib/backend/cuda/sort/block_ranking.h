#pragma once

#include <vector>

#include "backend/heroes/sorting.h"
#include "backend/llvm/ptx_intrinsics.h"

// How the threads of a block put the records in their registers in order. All threads take part.
namespace detc::cuda {

/// A block's records: each warp has a stretch of them, and its threads take turns along it.
struct Tile {
  /// A power of two.
  int threads;
  /// Per thread. A run has fewer than the most only if one tile holds its whole list.
  Size items;

  int most_items() const { return int(items.high()); }
  int size() const { return threads * most_items(); }
  int warps() const { return threads / kWarp; }
  /// An item that the run's tiles do not have is the last one again.
  Index position(const Index& thread, int item) const {
    return (thread / kWarp * items + min(item, items - 1)) * kWarp + thread % kWarp;
  }
  /// Skips the items that the run's tiles do not have.
  void for_each_item(Frame& frame, const std::function<void(int)>& visit) const;
  /// The thread's records, with padding past the list's end. `first` is a multiple of the size.
  std::vector<Record> read(Frame& frame, const List& list, const Index& first,
                           const Index& thread) const;
};

// Sums of `u32` numbers. Each has a block barrier, and needs another before its code runs again.

/// The sum of `total` over earlier warps. A warp's last thread has its total.
Reg sum_of_earlier_warps(Frame& frame, const Index& thread, Reg total);
/// The sum of `x` over earlier threads.
Reg sum_of_earlier_threads(Frame& frame, const Index& thread, Reg x);

/// A stable counting sort of a tile by one digit. Each warp counts on its own, and finds equal
/// digits by votes, so repeated keys cost no more than others.
class DigitRanking {
 public:
  DigitRanking(Frame& frame, const Tile& tile, Index thread, int bits);

  /// Writes the thread's records to their places in `sorted`, which lies in shared memory, by the
  /// digit at `first_bit`. It passes a block barrier before it writes, and none after.
  void sort(const std::vector<Record>& records, const List& sorted, Reg first_bit = {}) const;
  /// After `sort`: the place of the first record with this digit.
  Reg first_place(const Index& digit) const;

 private:
  Pointer own_counters() const;
  void clear() const;
  Reg count(Reg digit) const;
  void turn_counts_into_places() const;

  Frame& frame_;
  const Tile tile_;
  const Index thread_;
  const int bits_;
  /// Counters have 16 bits, and are cleared and summed in pairs. These are a warp's.
  const int pairs_;
  const Pointer counters_;
};

}  // namespace detc::cuda
