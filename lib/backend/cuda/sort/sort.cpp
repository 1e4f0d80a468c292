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
  const Size length = from.length;
  const Size rows_per_block = max(min(from.rows, kThreads / length), 1);
  const Size block_length = min(rows_per_block * length, kThreads);
  const int threads = int(round_up(block_length.high(), kWarp));
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), threads);
    const Index wanted_row = frame.task() * rows_per_block + thread / length;
    const Index row = frame.clamp(wanted_row, from.rows);
    const Record own = List(frame, from, row).read(thread % length);
    const List records(frame, from.format, block_length);
    records.write(thread, own);
    block_barrier();

    const Index first = frame.clamp(thread / length, rows_per_block) * length;
    const Variable rank(constant(DType::I32, 0));
    const auto compare = [&](const Index& start, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        rank.set(rank.get() + convert(records.read(first + start + i).precedes(own), DType::I32));
      }
    };
    for_each_batch(frame, length, kUnrolled, compare);
    frame.only_if({thread, records.length()}, [&] {
      frame.only_if({wanted_row, from.rows},
                    [&] { List(frame, to, row).write(frame.variable(rank.get(), length), own); });
    });
  };
  return {parts_of(from.rows, rows_per_block), emit, threads};
}

/// A block sorts a row digit by digit, between its registers and its shared memory.
Step block_step(const Lists& from, const Lists& to, const GpuMachine& machine) {
  // Fewer threads have fewer counters to sum, and more threads finish a row sooner.
  const int most_items = kRecordBytesPerThread / from.format.bytes();
  const int wanted_items = from.rows.high() >= 2 * machine.multiprocessors ? most_items : 4;
  const int threads =
      std::clamp(int(std::bit_ceil(uint64_t(ceil_div(from.length.high(), wanted_items)))), kWarp,
                 machine.block.threads);
  const Tile tile{threads, parts_of(from.length, threads)};
  const int key_bits = from.format.key_bits;
  const int bits = digit_bits_for(key_bits, 9);

  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), threads);
    const List sorted(frame, from.format, tile.size());
    const std::vector<Record> records =
        tile.read(frame, List(frame, from, frame.task()), 0, thread);
    tile.for_each_item(frame, [&](int i) { sorted.write(tile.position(thread, i), records[i]); });
    const DigitRanking ranking(frame, tile, thread, bits);
    frame.loop(ceil_div(key_bits, bits), [&](const Index& pass) {
      ranking.sort(tile.read(frame, sorted, 0, thread), sorted, frame.value(pass * bits));
      block_barrier();
    });
    const List result(frame, to, frame.task());
    for (int64_t first = 0; first < to.length.high(); first += threads) {
      const Index place = thread + first;
      frame.only_if({place, to.length}, [&] { result.write(place, sorted.read(place)); });
    }
  };
  return {from.rows, emit, threads};
}

/// The longest row that a block holds. A short row's records may be smaller.
int64_t longest_in_block(const Lists& from, const GpuMachine& machine) {
  const auto capacity = [&](int record_bytes) {
    return int64_t{machine.block.threads} * (kRecordBytesPerThread / record_bytes);
  };
  return capacity(from.up_to(capacity(size_of(DType::U32))).format.bytes());
}

/// For rows of at most `longest`, each of which a block holds.
Schedule sort_in_blocks(const Lists& from, const Lists& to, int64_t longest,
                        const GpuMachine& machine) {
  // A block that is made for far longer rows would mostly sum empty counters.
  constexpr int64_t kWidestRatio = 8;
  longest = std::min(longest, from.length.high());
  const auto compare = [&] {
    return Schedule{"sort", {comparing_step(from.up_to(kLongestCompared), to)}};
  };
  const auto up_to = [&](int64_t length) {
    return [&, length] {
      return Schedule{"sort", {block_step(from.up_to(length), to.up_to(length), machine)}};
    };
  };
  return by_size(from.length <= kLongestCompared, compare, [&] {
    const int64_t shorter = longest / kWidestRatio;
    if (shorter <= kLongestCompared) return up_to(longest)();
    return by_size(from.length <= shorter, up_to(shorter), up_to(longest));
  });
}

}  // namespace

void add_sort(Schedule& schedule, const Lists& from, const Lists& to, const GpuMachine& machine) {
  const int64_t longest = longest_in_block(from, machine);
  const auto in_blocks = [&] { return sort_in_blocks(from, to, longest, machine); };
  const auto in_passes = [&] {
    Schedule passes{.workspace_bytes = schedule.workspace_bytes};
    add_radix_sort(passes, from, to, machine);
    return passes;
  };
  append(schedule, by_size(from.length <= longest, in_blocks, in_passes));
}

Schedule schedule_sort(const Kernel& kernel, const GpuMachine& machine) {
  return unless_empty(kernel, [&] {
    Schedule schedule{"sort", {}};
    add_sort(schedule, Lists::operand(kernel), Lists::result(kernel), machine);
    return schedule;
  });
}

}  // namespace detc::cuda
