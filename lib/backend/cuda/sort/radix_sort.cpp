#include <algorithm>

#include "backend/cuda/sort/block_ranking.h"
#include "backend/cuda/sort/sort.h"
#include "backend/llvm/ptx_atomics.h"

namespace detc::cuda {
namespace {

/// With no more tiles in a row, each block sums their counts itself, which saves a launch.
constexpr int64_t kMostTilesUnscanned = 32;

/// The operand's indices are positions, so within a tile fewer bits tell them, and a record often
/// fits a smaller word.
RecordFormat format_in_tile(const Lists& lists, const Tile& tile) {
  if (lists.place != Lists::Place::Operand) return lists.format;
  return {lists.format.key_bits, bits_to_count(tile.size())};
}

/// It writes longer stretches of each digit than a small one.
Tile large_tile(const Lists& lists) {
  const int bytes = format_in_tile(lists, {.threads = 512, .items = 16}).bytes();
  return {.threads = 512, .items = bytes == 4 ? 16 : bytes == 8 ? 12 : 8};
}

/// One pass, as three launches in which no block waits for another: tiles count their digits, the
/// counts are summed along each row, and tiles move their records.
class PassSteps {
 public:
  /// The counts lie in the workspace from `counts_offset` on.
  PassSteps(const RadixPass& pass, const Tile& tile, int64_t counts_offset)
      : pass_(pass),
        tile_(tile),
        tiles_(parts_of(pass.from.length, tile.size())),
        digits_(1 << pass.bits),
        counts_offset_(counts_offset) {}

  Schedule schedule(const GpuMachine& machine) const {
    // For each row, a line of counts per tile, and then a line of totals.
    const Size count_bytes = pass_.from.rows * (tiles_ + 1) * digits_ * 4;
    Schedule schedule{.workspace_bytes = counts_offset_};
    reserve_workspace(schedule, count_bytes.high());
    const auto add = [&](void (PassSteps::*emit)(Frame&) const, const Size& blocks_per_row,
                         int threads, int resident_blocks) {
      schedule.steps.push_back({pass_.from.rows * blocks_per_row,
                                [self = *this, emit](Frame& frame) { (self.*emit)(frame); },
                                threads, resident_blocks});
    };
    const int resident = machine.multiprocessor.threads / 2 / tile_.threads;
    add(&PassSteps::count, tiles_, tile_.threads, resident);
    if (maybe(is_scanned())) {
      add(&PassSteps::scan, digits_ / scan_digits(), scan_digits() * kSlices, 1);
      schedule.steps.back().when.push_back(is_scanned());
    }
    add(&PassSteps::move, tiles_, tile_.threads, maybe(is_scanned()) ? resident : 2);
    return schedule;
  }

 private:
  /// A block of the scan takes a sector's worth of digits, and cuts their tiles into slices.
  static constexpr int kSlices = 64;
  int scan_digits() const { return std::min(digits_, 8); }
  Condition is_scanned() const { return tiles_ > kMostTilesUnscanned; }

  Pointer counter(Frame& frame, const Index& row, const Index& line, const Index& digit) const {
    return frame.address((frame.workspace() + counts_offset_).as(DType::U32),
                         (row * (tiles_ + 1) + line) * digits_ + digit);
  }

  /// Each thread has the same few neighbouring digits throughout, or none.
  int owned_digits() const { return std::max(1, digits_ / tile_.threads); }
  void for_owned_digits(Frame& frame, const Index& thread,
                        const std::function<void(const Index&)>& visit) const {
    frame.only_if({thread, digits_}, [&] {
      for (int i = 0; i < owned_digits(); ++i) visit(thread * owned_digits() + i);
    });
  }

  /// Padding counts as the last digit of the last tile, where it displaces nothing.
  void count(Frame& frame) const {
    const Index thread = frame.variable(thread_number(), tile_.threads);
    const Index row = frame.task() / tiles_, tile = frame.task() % tiles_;
    const std::vector<Record> records =
        tile_.read(frame, List(frame, pass_.from, row), tile * tile_.size(), thread);
    const Pointer counts = frame.allocate(DType::U32, digits_);
    for_owned_digits(frame, thread, [&](const Index& digit) {
      store(frame.address(counts, digit), constant(DType::U32, 0));
    });
    block_barrier();
    for (const Record& record : records) {
      atomic_add(counts + record.digit(pass_.bits), constant(DType::U32, 1));
    }
    block_barrier();
    for_owned_digits(frame, thread, [&](const Index& digit) {
      store(counter(frame, row, tile, digit), load(frame.address(counts, digit)));
    });
  }

  /// Replaces each count by the sum of the digit's counts in earlier tiles.
  void scan(Frame& frame) const {
    const int width = scan_digits();
    const Index thread = frame.variable(thread_number(), int64_t{width} * kSlices);
    const Index row = frame.task() / (digits_ / width), slice = thread / width;
    const Index digit = frame.task() % (digits_ / width) * width + thread % width;
    const int64_t batch = std::min<int64_t>(16, ceil_div(tiles_.high(), kSlices));
    const Size batches = ceil_div(tiles_, kSlices * batch);
    const Variable sum(constant(DType::U32, 0));
    const auto walk_slice = [&](bool writes) {
      frame.loop(batches, [&](const Index& number) {
        const Index first = (slice * batches + number) * batch;
        std::vector<Variable> counts;
        for (int i = 0; i < batch; ++i) {
          counts.emplace_back(constant(DType::U32, 0));
          frame.only_if({first + i, tiles_},
                        [&] { counts[i].set(load(counter(frame, row, first + i, digit))); });
        }
        for (int i = 0; i < batch; ++i) {
          if (writes) {
            frame.only_if({first + i, tiles_},
                          [&] { store(counter(frame, row, first + i, digit), sum.get()); });
          }
          sum.set(sum.get() + counts[i].get());
        }
      });
    };
    walk_slice(false);
    const Pointer slice_sums = frame.allocate(DType::U32, int64_t{width} * kSlices);
    store(frame.address(slice_sums, thread), sum.get());
    block_barrier();
    Reg earlier = constant(DType::U32, 0);
    for (int other = 0; other < kSlices - 1; ++other) {
      const Reg part = load(frame.address(slice_sums, thread % width + int64_t{other} * width));
      earlier = earlier + select(frame.value(slice) > other, part, constant(DType::U32, 0));
    }
    sum.set(earlier);
    walk_slice(true);
    frame.only_if(equals(slice, kSlices - 1),
                  [&] { store(counter(frame, row, tiles_, digit), sum.get()); });
  }

  /// How often the digit occurs in the row's earlier tiles, and in all of them.
  std::pair<Reg, Reg> occurrences(Frame& frame, const Index& digit) const {
    const Index row = frame.task() / tiles_, tile = frame.task() % tiles_;
    const Variable earlier(constant(DType::U32, 0)), all(constant(DType::U32, 0));
    const auto look_up = [&] {
      earlier.set(load(counter(frame, row, tile, digit)));
      all.set(load(counter(frame, row, tiles_, digit)));
    };
    const auto add_tiles = [&](const Index& first, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const Reg is_own = frame.value(tile, DType::I32) == frame.value(first + i, DType::I32);
        earlier.set(select(is_own, all.get(), earlier.get()));
        all.set(all.get() + load(counter(frame, row, first + i, digit)));
      }
    };
    frame.if_sizes(is_scanned(), look_up, [&] {
      const Size tiles = min(tiles_, kMostTilesUnscanned);
      for_each_batch(frame, tiles, tiles.is_fixed() ? tiles.fixed() : 8, add_tiles);
    });
    return {earlier.get(), all.get()};
  }

  /// Shared memory with the place in the row of the tile's first record of each digit.
  Pointer first_places(Frame& frame, const Index& thread) const {
    std::vector<Reg> places;
    Reg sum = constant(DType::U32, 0);
    for (int i = 0; i < owned_digits(); ++i) {
      const auto [earlier, all] = occurrences(frame, (thread * owned_digits() + i) % digits_);
      places.push_back(sum + earlier);
      sum = sum + all;
    }
    const Reg first = sum_of_earlier_threads(frame, thread, sum);
    const Pointer shared = frame.allocate(DType::U32, digits_);
    auto place = places.begin();
    for_owned_digits(frame, thread, [&](const Index& digit) {
      store(frame.address(shared, digit), first + *place++);
    });
    return shared;
  }

  /// Sorts the tile in shared memory first, so that neighbouring threads write neighbours.
  void move(Frame& frame) const {
    const Index thread = frame.variable(thread_number(), tile_.threads);
    const Index row = frame.task() / tiles_, first = frame.task() % tiles_ * tile_.size();
    std::vector<Record> records = tile_.read(frame, List(frame, pass_.from, row), first, thread);
    const bool renumbers = pass_.from.place == Lists::Place::Operand;
    const RecordFormat format = format_in_tile(pass_.from, tile_);
    if (renumbers) {
      for (int i = 0; i < tile_.most_items(); ++i) {
        records[i] = Record::pack(format, records[i].key(), frame.value(tile_.position(thread, i)));
      }
    }
    const Pointer offsets = first_places(frame, thread);
    const List sorted(frame, format, tile_.size());
    const DigitRanking ranking(frame, tile_, thread, pass_.bits);
    ranking.sort(records, sorted);
    for_owned_digits(frame, thread, [&](const Index& digit) {
      const Pointer offset = frame.address(offsets, digit);
      store(offset, load(offset) - ranking.first_place(digit));
    });
    block_barrier();

    const List target(frame, pass_.to, row);
    for (int i = 0; i < tile_.most_items(); ++i) {
      const Index position = thread + int64_t{i} * tile_.threads;
      Record record = sorted.read(position);
      const Reg place =
          load(offsets + record.digit(pass_.bits)) + frame.value(position, DType::U32);
      if (renumbers) {
        record = Record::pack(pass_.from.format, record.key(),
                              record.index() + frame.value(first, DType::U32));
      }
      // Padding lands past the end.
      target.write(frame.variable(place, tiles_ * tile_.size()), record);
    }
  }

  RadixPass pass_;
  Tile tile_;
  Size tiles_;
  int digits_;
  int64_t counts_offset_;
};

}  // namespace

void add_radix_sort(Schedule& schedule, const Lists& from, const Lists& to,
                    const GpuMachine& machine) {
  // A tenth bit makes a pass slower, and pays where it saves one pass of two or three.
  const int most_bits = from.format.key_bits <= 20 ? 10 : 9;
  const std::vector<RadixPass> passes = plan_radix_passes(schedule, from, to, most_bits);
  const int64_t counts_offset = schedule.workspace_bytes;
  for (const RadixPass& pass : passes) {
    const auto with = [&](const Tile& tile) {
      return [&, tile] { return PassSteps(pass, tile, counts_offset).schedule(machine); };
    };
    const Tile large = large_tile(pass.from);
    const Condition fills_device =
        from.rows * from.length >= machine.multiprocessors * large.size();
    append(schedule, by_size(fills_device, with(large), with({.threads = 256, .items = 8})));
  }
}

}  // namespace detc::cuda
