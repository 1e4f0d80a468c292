#include <algorithm>

#include "backend/cuda/sort/block_ranking.h"
#include "backend/cuda/sort/sort.h"
#include "backend/llvm/ptx_atomics.h"

namespace detc::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

/// The k first records of a tile are those with a key below `key`, and `ties` of those with it.
struct Threshold {
  Reg key, ties;
};

/// Fixes the threshold's digits from the top, each from a histogram of the keys that still match.
Threshold find_threshold(Frame& frame, const Index& thread, const std::vector<Record>& records,
                         int64_t k) {
  const RecordFormat format = records[0].format;
  const int64_t passes = ceil_div(format.key_bits, kDigitBits);
  const Pointer counts = frame.allocate(DType::U32, kDigits);
  const Pointer choice = frame.allocate(DType::U32, 2);
  const Variable prefix(constant(format.key(), 0));
  const Variable wanted(constant(DType::U32, k));
  frame.loop(passes, [&](const Index& pass) {
    const Reg first_bit = frame.value((Index(passes - 1) - pass) * kDigitBits, format.key());
    frame.only_if({thread, kDigits},
                  [&] { store(frame.address(counts, thread), constant(DType::U32, 0)); });
    block_barrier();
    const Reg lowest = prefix.get() << kDigitBits;
    for (const Record& record : records) {
      const Reg digit = (record.key() >> first_bit) ^ lowest;
      if_then(digit < kDigits,
              [&] { atomic_add(counts + convert(digit, DType::I32), constant(DType::U32, 1)); });
    }
    block_barrier();
    // Threads past the last digit see a sum that is already enough.
    const Reg count = load(frame.address(counts, thread % kDigits));
    const Reg before = sum_of_earlier_threads(frame, thread, count);
    if_then((before < wanted.get()) & (wanted.get() <= before + count), [&] {
      store(choice, from_lanes({frame.value(thread, DType::U32), wanted.get() - before}));
    });
    block_barrier();
    prefix.set(lowest | convert(load(choice), format.key()));
    wanted.set(load(choice + 1));
  });
  return {prefix.get(), wanted.get()};
}

/// Writes the records that pass the threshold to `to` from `first` on, in the order they had.
void keep(Frame& frame, const Index& thread, const std::vector<Record>& records,
          const Threshold& threshold, const List& to, const Index& first, int64_t k) {
  // One word counts the smaller keys in its low half, and the ties in its high half.
  const auto is_smaller = [&](const Record& record) { return record.key() < threshold.key; };
  const auto is_tie = [&](const Record& record) { return record.key() == threshold.key; };
  Reg own = constant(DType::U32, 0);
  for (const Record& record : records) {
    own =
        own + convert(is_smaller(record), DType::U32) + (convert(is_tie(record), DType::U32) << 16);
  }
  const Reg earlier = sum_of_earlier_warps(frame, thread, warp_sum(own));
  Reg smaller_before = earlier & 0xFFFF, ties_before = earlier >> 16;
  for (const Record& record : records) {
    const Reg smaller = ballot(is_smaller(record)), ties = ballot(is_tie(record));
    const Reg tie_number = ties_before + count_ones(ties & threads_below());
    if_then(is_smaller(record) | (is_tie(record) & (tie_number < threshold.ties)), [&] {
      const Reg place = smaller_before + count_ones(smaller & threads_below()) +
                        minimum(tie_number, threshold.ties);
      to.write(first + frame.variable(place, k), record);
    });
    smaller_before = smaller_before + count_ones(smaller);
    ties_before = ties_before + count_ones(ties);
  }
}

/// Adds a step in which each tile keeps its k first records, and returns what is kept.
Lists add_selection(Schedule& schedule, const Lists& from, Tile tile, int64_t k) {
  const int64_t tiles = ceil_div(from.length, tile.size());
  const int64_t last_size = from.length - (tiles - 1) * tile.size();
  const Lists kept = reserve_lists(schedule, from, (tiles - 1) * k + std::min(k, last_size));
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), tile.threads);
    const Index row = frame.task() / tiles, number = frame.task() % tiles;
    const std::vector<Record> records =
        tile.read(frame, List(frame, from, row), number * tile.size(), thread);
    keep(frame, thread, records, find_threshold(frame, thread, records, k), List(frame, kept, row),
         number * k, k);
  };
  schedule.steps.push_back({from.rows * tiles, emit, tile.threads});
  return kept;
}

}  // namespace

Schedule schedule_top_k(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int64_t kLongestSorted = 1024, kLeastReduction = 4;
  const Lists result = Lists::result(kernel);
  const int64_t k = result.length;
  Schedule schedule{"top_k", {}};
  Lists candidates = Lists::operand(kernel);
  const int threads = k <= kDigits ? kDigits : 4 * kDigits;
  const int64_t most_items = candidates.format.is_split() ? 8 : 16;
  while (candidates.length > kLongestSorted) {
    const Tile tile{threads, int(std::min(most_items, ceil_div(candidates.length, threads)))};
    if (std::min<int64_t>(tile.size(), candidates.length) < kLeastReduction * k) break;
    candidates = add_selection(schedule, candidates, tile, k);
  }
  add_sort(schedule, candidates, result, machine);
  return schedule;
}

}  // namespace detc::cuda
