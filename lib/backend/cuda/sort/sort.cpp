#include "backend/cuda/sort/sort.h"

#include <algorithm>
#include <bit>

#include "backend/cuda/sort/block_ranking.h"

namespace detc::cuda {
namespace {

/// Up to here, comparing all pairs beats a radix sort.
constexpr int64_t kLongestCompared = 128;
/// What a thread may hold of a row that is sorted within a block.
constexpr int kRecordBytesPerThread = 64;

/// A block has several rows, and a thread counts the records that precede its own.
Step comparing_step(const Lists& from, const Lists& to) {
  constexpr int64_t kThreads = 256, kUnrolled = 8;
  const int64_t length = from.length;
  const int64_t rows_per_block = std::min(from.rows, kThreads / length);
  const int threads = int(round_up(rows_per_block * length, kWarp));
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), threads);
    const Index wanted_row = frame.task() * rows_per_block + thread / length;
    const Index row = frame.clamp(wanted_row, from.rows);
    const Record own = List(frame, from, row).read(thread % length);
    const List records(frame, from.format, rows_per_block * length);
    records.write(thread, own);
    block_barrier();

    const Index first = frame.clamp(thread / length, rows_per_block) * length;
    const Variable rank(constant(DType::I32, 0));
    const auto compare = [&](const Index& start, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        rank.set(rank.get() + convert(records.read(first + start + i).precedes(own), DType::I32));
      }
    };
    frame.loop(length / kUnrolled, [&](const Index& i) { compare(i * kUnrolled, kUnrolled); });
    compare(length - length % kUnrolled, length % kUnrolled);
    frame.only_if({thread, records.length()}, [&] {
      frame.only_if({wanted_row, from.rows},
                    [&] { List(frame, to, row).write(frame.variable(rank.get(), length), own); });
    });
  };
  return {ceil_div(from.rows, rows_per_block), emit, threads};
}

/// A block sorts a row digit by digit, between its registers and its shared memory.
Step block_step(const Lists& from, const Lists& to, const GpuMachine& machine) {
  // Fewer threads have fewer counters to sum, and more threads finish a row sooner.
  const int most_items = kRecordBytesPerThread / from.format.bytes();
  const int wanted_items = from.rows >= 2 * machine.multiprocessors ? most_items : 4;
  const int threads = std::clamp(int(std::bit_ceil(uint64_t(ceil_div(from.length, wanted_items)))),
                                 kWarp, machine.block.threads);
  const Tile tile{threads, int(ceil_div(from.length, threads))};
  const int key_bits = from.format.key_bits;
  const int bits = digit_bits_for(key_bits, 9);

  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), threads);
    const List sorted(frame, from.format, tile.size());
    const std::vector<Record> records =
        tile.read(frame, List(frame, from, frame.task()), 0, thread);
    for (int i = 0; i < tile.items; ++i) sorted.write(tile.position(thread, i), records[i]);
    const DigitRanking ranking(frame, tile, thread, bits);
    frame.loop(ceil_div(key_bits, bits), [&](const Index& pass) {
      ranking.sort(tile.read(frame, sorted, 0, thread), sorted, frame.value(pass * bits));
      block_barrier();
    });
    const List result(frame, to, frame.task());
    for (int64_t first = 0; first < to.length; first += threads) {
      result.write(thread + first, sorted.read(thread + first));
    }
  };
  return {from.rows, emit, threads};
}

}  // namespace

void add_sort(Schedule& schedule, const Lists& from, const Lists& to, const GpuMachine& machine) {
  if (from.length <= kLongestCompared) {
    schedule.steps.push_back(comparing_step(from, to));
  } else if (from.length <=
             int64_t{machine.block.threads} * (kRecordBytesPerThread / from.format.bytes())) {
    schedule.steps.push_back(block_step(from, to, machine));
  } else {
    add_radix_sort(schedule, from, to, machine);
  }
}

Schedule schedule_sort(const Kernel& kernel, const GpuMachine& machine) {
  Schedule schedule{"sort", {}};
  add_sort(schedule, Lists::operand(kernel), Lists::result(kernel), machine);
  return schedule;
}

}  // namespace detc::cuda
