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
RecordFormat format_in_tile(const Lists& lists, Tile tile) {
  if (lists.place != Lists::Place::Operand) return lists.format;
  return {lists.format.key_bits, bits_to_count(tile.size())};
}

Tile choose_tile(const Lists& lists, const GpuMachine& machine) {
  // A large tile writes longer stretches of each digit, if there are enough to fill the device.
  const int bytes = format_in_tile(lists, {.threads = 512, .items = 16}).bytes();
  const Tile large{.threads = 512, .items = bytes == 4 ? 16 : bytes == 8 ? 12 : 8};
  return lists.rows * lists.length >= machine.multiprocessors * large.size()
             ? large
             : Tile{.threads = 256, .items = 8};
}

/// One pass, as three launches in which no block waits for another: tiles count their digits, the
/// counts are summed along each row, and tiles move their records.
class PassSteps {
 public:
  PassSteps(const RadixPass& pass, const GpuMachine& machine)
      : pass_(pass),
        tile_(choose_tile(pass.from, machine)),
        tiles_(ceil_div(pass.from.length, tile_.size())),
        digits_(1 << pass.bits) {}

  /// For each row, a line of counts per tile, and then a line of totals.
  int64_t count_bytes() const { return pass_.from.rows * (tiles_ + 1) * digits_ * 4; }

  void add_to(Schedule& schedule, int64_t counts_offset, const GpuMachine& machine) {
    counts_offset_ = counts_offset;
    const int resident = machine.multiprocessor.threads / 2 / tile_.threads;
    const auto add = [&](void (PassSteps::*emit)(Frame&) const, int64_t blocks_per_row, int threads,
                         int resident_blocks) {
      schedule.steps.push_back({pass_.from.rows * blocks_per_row,
                                [self = *this, emit](Frame& frame) { (self.*emit)(frame); },
                                threads, resident_blocks});
    };
    add(&PassSteps::count, tiles_, tile_.threads, resident);
    if (is_scanned()) add(&PassSteps::scan, digits_ / scan_digits(), scan_digits() * kSlices, 1);
    add(&PassSteps::move, tiles_, tile_.threads, is_scanned() ? resident : 2);
  }

 private:
  /// A block of the scan takes a sector's worth of digits, and cuts their tiles into slices.
  static constexpr int kSlices = 64;
  int scan_digits() const { return std::min(digits_, 8); }
  bool is_scanned() const { return tiles_ > kMostTilesUnscanned; }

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
    const int64_t batch = std::min<int64_t>(16, ceil_div(tiles_, kSlices));
    const int64_t batches = ceil_div(tiles_, kSlices * batch);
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
    if (is_scanned()) {
      return {load(counter(frame, row, tile, digit)), load(counter(frame, row, tiles_, digit))};
    }
    Reg earlier = constant(DType::U32, 0), all = earlier;
    for (int64_t other = 0; other < tiles_; ++other) {
      earlier = select(frame.value(tile) == other, all, earlier);
      all = all + load(counter(frame, row, other, digit));
    }
    return {earlier, all};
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
      for (int i = 0; i < tile_.items; ++i) {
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
    for (int i = 0; i < tile_.items; ++i) {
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
  int64_t tiles_;
  int digits_;
  int64_t counts_offset_ = 0;
};

}  // namespace

void add_radix_sort(Schedule& schedule, const Lists& from, const Lists& to,
                    const GpuMachine& machine) {
  // A tenth bit makes a pass slower, and pays where it saves one pass of two or three.
  const int most_bits = from.format.key_bits <= 20 ? 10 : 9;
  std::vector<PassSteps> passes;
  int64_t count_bytes = 0;
  for (const RadixPass& pass : plan_radix_passes(schedule, from, to, most_bits)) {
    count_bytes = std::max(count_bytes, passes.emplace_back(pass, machine).count_bytes());
  }
  const int64_t counts_offset = reserve_workspace(schedule, count_bytes);
  for (PassSteps& pass : passes) pass.add_to(schedule, counts_offset, machine);
}

}  // namespace detc::cuda
