#include "backend/cuda/sort/block_ranking.h"

#include <algorithm>

namespace detc::cuda {
namespace {

Reg zero() { return constant(DType::U32, 0); }

}  // namespace

void Tile::for_each_item(Frame& frame, const std::function<void(int)>& visit) const {
  for (int i = 0; i < most_items(); ++i) frame.if_sizes(items > i, [&] { visit(i); });
}

std::vector<Record> Tile::read(Frame& frame, const List& list, const Index& first,
                               const Index& thread) const {
  const auto read_all = [&](const Tile& tile, const Index& start) {
    std::vector<Record> records;
    records.reserve(most_items());
    for (int i = 0; i < most_items(); ++i)
      records.push_back(list.read_padded(start + tile.position(thread, i)));
    return records;
  };
  const Bound is_whole{first, list.length() - size() + 1};
  if (first.is_constant() || surely(first.highest() < is_whole.extent))
    return read_all(*this, first);

  // Only a list's last tile pays for its bounds.
  std::vector<Record> records(most_items(), Record::padding(list.format()));
  std::vector<Variable> words, indices;
  for (const Record& record : records) {
    words.emplace_back(record.word);
    if (list.format().is_split()) indices.emplace_back(record.split_index);
  }
  const auto assign = [&](const std::vector<Record>& values) {
    for (size_t i = 0; i < words.size(); ++i) words[i].set(values[i].word);
    for (size_t i = 0; i < indices.size(); ++i) indices[i].set(values[i].split_index);
  };
  if_then(
      frame.holds(is_whole),
      [&] {
        assign(
            read_all({threads, most_items()}, frame.variable(frame.value(first), is_whole.extent)));
      },
      [&] { assign(read_all(*this, first.highest())); });
  for (size_t i = 0; i < words.size(); ++i) records[i].word = words[i].get();
  for (size_t i = 0; i < indices.size(); ++i) records[i].split_index = indices[i].get();
  return records;
}

Reg sum_of_earlier_warps(Frame& frame, const Index& thread, Reg total) {
  const int64_t warps = thread.high() / kWarp + 1;
  const Index warp = thread / kWarp, lane = thread % kWarp;
  const Pointer totals = frame.allocate(DType::U32, warps);
  frame.only_if(equals(lane, kWarp - 1), [&] { store(frame.address(totals, warp), total); });
  block_barrier();
  const Reg other = load(frame.address(totals, lane % warps));
  return warp_sum(select(frame.value(lane) < frame.value(warp), other, zero()));
}

Reg sum_of_earlier_threads(Frame& frame, const Index& thread, Reg x) {
  const Reg lane = frame.value(thread % kWarp);
  Reg sum = x;
  for (int distance = 1; distance < kWarp; distance *= 2) {
    sum = sum + select(lane >= distance, shuffle_up(sum, distance), zero());
  }
  return sum_of_earlier_warps(frame, thread, sum) + sum - x;
}

DigitRanking::DigitRanking(Frame& frame, const Tile& tile, Index thread, int bits)
    : frame_(frame),
      tile_(tile),
      thread_(std::move(thread)),
      bits_(bits),
      pairs_(std::max(kWarp, 1 << (bits - 1))),
      counters_(frame.allocate(DType::U32, int64_t{tile.warps()} * pairs_)) {}

void DigitRanking::sort(const std::vector<Record>& records, const List& sorted,
                        Reg first_bit) const {
  clear();
  // Two to a register, which the records need.
  std::vector<Variable> ranks;
  for (size_t i = 0; i < records.size(); i += 2) ranks.emplace_back(zero());
  tile_.for_each_item(frame_, [&](int i) {
    const Reg rank = count(records[i].digit(bits_, first_bit));
    ranks[i / 2].set(opaque(ranks[i / 2].get() + (rank << i % 2 * 16)));
  });
  block_barrier();
  turn_counts_into_places();
  block_barrier();
  tile_.for_each_item(frame_, [&](int i) {
    const Reg first = load(own_counters() + records[i].digit(bits_, first_bit));
    const Reg rank = ranks[i / 2].get() >> i % 2 * 16 & 0xFFFF;
    sorted.write(frame_.variable(convert(first, DType::U32) + rank, tile_.size()), records[i]);
  });
}

Reg DigitRanking::first_place(const Index& digit) const {
  return convert(load(frame_.address(counters_.as(DType::U16), digit)), DType::U32);
}

Pointer DigitRanking::own_counters() const {
  return frame_.address(counters_, thread_ / kWarp * pairs_).as(DType::U16);
}

void DigitRanking::clear() const {
  const int width = std::min(4, pairs_ / kWarp);
  for (int first = 0; first < pairs_; first += kWarp * width) {
    store(frame_.address(own_counters().as(DType::U32), thread_ % kWarp * width + first),
          splat(zero(), width));
  }
  warp_barrier();
}

/// Counts one record of each thread, and returns how many of the warp's had its digit before it.
Reg DigitRanking::count(Reg digit) const {
  const Reg peers = match_low_bits(digit, bits_);
  const Pointer counter = own_counters() + digit;
  const Reg before = convert(load(counter), DType::U32);
  warp_barrier();
  store(counter, convert(before + count_ones(peers), DType::U16));
  warp_barrier();
  return before + count_ones(peers & threads_below());
}

/// Sums the counters in the order of digits, and of warps within a digit.
void DigitRanking::turn_counts_into_places() const {
  const int owned = std::max(1, pairs_ / tile_.threads);
  const Bound owns{thread_ * owned, pairs_};
  const auto address = [&](int warp, int i) {
    return frame_.address(counters_, thread_ * owned + i + int64_t{warp} * pairs_);
  };
  std::vector<Variable> totals;
  totals.reserve(owned);
  for (int i = 0; i < owned; ++i) totals.emplace_back(zero());
  frame_.only_if(owns, [&] {
    for (int i = 0; i < owned; ++i) {
      for (int warp = 0; warp < tile_.warps(); ++warp) {
        totals[i].set(totals[i].get() + load(address(warp, i)));
      }
    }
  });
  const auto both_halves = [](Reg pair) { return (pair & 0xFFFF) + (pair >> 16); };
  Reg sum = zero();
  for (const Variable& total : totals) sum = sum + both_halves(total.get());
  Reg first = sum_of_earlier_threads(frame_, thread_, sum);
  frame_.only_if(owns, [&] {
    for (int i = 0; i < owned; ++i) {
      Reg places = first + ((first + totals[i].get()) << 16);
      for (int warp = 0; warp < tile_.warps(); ++warp) {
        const Reg counts = load(address(warp, i));
        store(address(warp, i), places);
        places = places + counts;
      }
      first = first + both_halves(totals[i].get());
    }
  });
}

}  // namespace detc::cuda
