#include <algorithm>

#include "backend/cuda/sort/block_ranking.h"
#include "backend/cuda/sort/sort.h"
#include "backend/llvm/ptx_atomics.h"

namespace detc::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
/// A selection is for longer rows, and must shorten its tile and its row this many times.
constexpr int64_t kLongestSorted = 1024, kLeastReduction = 4;

/// The k first records of a tile are those with a key below `key`, and `ties` of those with it.
struct Threshold {
  Reg key, ties;
};

/// Fixes the threshold's digits from the top, each from a histogram of the keys that still match.
Threshold find_threshold(Frame& frame, const Tile& tile, const Index& thread,
                         const std::vector<Record>& records, const Size& k) {
  const RecordFormat format = records[0].format;
  const int64_t passes = ceil_div(format.key_bits, kDigitBits);
  const Pointer counts = frame.allocate(DType::U32, kDigits);
  const Pointer choice = frame.allocate(DType::U32, 2);
  const Variable prefix(constant(format.key(), 0));
  const Variable wanted(frame.value(k, DType::U32));
  frame.loop(passes, [&](const Index& pass) {
    const Reg first_bit = frame.value((Index(passes - 1) - pass) * kDigitBits, format.key());
    frame.only_if({thread, kDigits},
                  [&] { store(frame.address(counts, thread), constant(DType::U32, 0)); });
    block_barrier();
    const Reg lowest = prefix.get() << kDigitBits;
    tile.for_each_item(frame, [&](int i) {
      const Reg digit = (records[i].key() >> first_bit) ^ lowest;
      if_then(digit < kDigits,
              [&] { atomic_add(counts + convert(digit, DType::I32), constant(DType::U32, 1)); });
    });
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
void keep(Frame& frame, const Tile& tile, const Index& thread, const std::vector<Record>& records,
          const Threshold& threshold, const List& to, const Index& first, const Size& k) {
  // One word counts the smaller keys in its low half, and the ties in its high half.
  const auto is_smaller = [&](int i) { return records[i].key() < threshold.key; };
  const auto is_tie = [&](int i) { return records[i].key() == threshold.key; };
  const Variable own(constant(DType::U32, 0));
  tile.for_each_item(frame, [&](int i) {
    own.set(own.get() + convert(is_smaller(i), DType::U32) +
            (convert(is_tie(i), DType::U32) << 16));
  });
  const Reg earlier = sum_of_earlier_warps(frame, thread, warp_sum(own.get()));
  const Variable smaller_before(earlier & 0xFFFF), ties_before(earlier >> 16);
  tile.for_each_item(frame, [&](int i) {
    const Reg smaller = ballot(is_smaller(i)), ties = ballot(is_tie(i));
    const Reg tie_number = ties_before.get() + count_ones(ties & threads_below());
    if_then(is_smaller(i) | (is_tie(i) & (tie_number < threshold.ties)), [&] {
      const Reg place = smaller_before.get() + count_ones(smaller & threads_below()) +
                        minimum(tie_number, threshold.ties);
      to.write(first + frame.variable(place, k), records[i]);
    });
    smaller_before.set(smaller_before.get() + count_ones(smaller));
    ties_before.set(ties_before.get() + count_ones(ties));
  });
}

/// Adds a step in which each tile keeps its k first records, and returns what is kept.
Lists add_selection(Schedule& schedule, const Lists& from, const Tile& tile, const Size& k) {
  const Size tiles = parts_of(from.length, tile.size());
  // A last tile of fewer than k records keeps padding too. Leaving that out at ranged sizes would
  // triple the length's formula with each step.
  const Size padding = max(k - (from.length - (tiles - 1) * tile.size()), 0);
  const Lists kept = reserve_lists(schedule, from, tiles * k - (padding.is_fixed() ? padding : 0));
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), tile.threads);
    const Index row = frame.task() / tiles, number = frame.task() % tiles;
    const std::vector<Record> records =
        tile.read(frame, List(frame, from, row), number * tile.size(), thread);
    keep(frame, tile, thread, records, find_threshold(frame, tile, thread, records, k),
         List(frame, kept, row), number * k, k);
  };
  schedule.steps.push_back({from.rows * tiles, emit, tile.threads});
  return kept;
}

/// The tile that selects from these lists.
Tile choose_tile(const Lists& from, const Size& k) {
  const int threads = k.high() <= kDigits ? kDigits : 4 * kDigits;
  return {threads, min(parts_of(from.length, threads), from.format.is_split() ? 8 : 16)};
}

/// The shortest list that is worth a selection.
Size shortest_selected(const Size& k) { return max(kLongestSorted + 1, kLeastReduction * k); }

/// It has the selections that the longest rows need. Shorter ones go through them all.
Schedule select_and_sort(Lists candidates, const Lists& result, const GpuMachine& machine) {
  const Size& k = result.length;
  Schedule schedule{"top_k", {}};
  do {
    candidates = add_selection(schedule, candidates, choose_tile(candidates, k), k);
  } while (candidates.length.high() >= shortest_selected(k).high());
  add_sort(schedule, candidates, result, machine);
  return schedule;
}

}  // namespace

Schedule schedule_top_k(const Kernel& kernel, const GpuMachine& machine) {
  const Lists keys = Lists::operand(kernel), result = Lists::result(kernel);
  const Size& k = result.length;
  const int64_t most_selected = choose_tile(keys, k).size() / kLeastReduction;
  const auto select = [&] { return select_and_sort(keys, result.up_to(most_selected), machine); };
  const auto sort = [&] {
    Schedule schedule{"top_k", {}};
    const bool only_short = k.high() <= most_selected;
    add_sort(schedule, only_short ? keys.up_to(shortest_selected(k).high() - 1) : keys, result,
             machine);
    return schedule;
  };
  const Size least_margin = min(keys.length - shortest_selected(k), most_selected - k);
  return unless_empty(kernel, [&] { return by_size(least_margin >= 0, select, sort); });
}

}  // namespace detc::cuda
