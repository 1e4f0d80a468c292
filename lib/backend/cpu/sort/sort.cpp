#include "backend/cpu/sort/sort.h"

#include <algorithm>

#include "backend/cpu/common/tiling.h"

namespace detc::cpu {
namespace {

/// Up to here, comparing all pairs in vectors beats a radix sort.
constexpr int64_t kLongestCompared = 192;
/// Up to here, a pass over the row for each record wanted beats both.
constexpr int64_t kMostMinima = 32;
constexpr int64_t kCostPerRecord = 32;
constexpr int kCopyWidth = 16;

/// A wider digit saves passes, and has more counters to clear and to sum.
constexpr int kNarrowDigitBits = 8, kWideDigitBits = 11;
constexpr int64_t kShortestForWideDigits = 4096;

/// The widest vector of up to `most` records that the longest list fills.
int filled_width(const List& list, int most) {
  return std::min(most, width_for(list.length() + 1) / 2);
}

/// Stores, for `width` keys from `first` on, the number of keys that come before each.
void rank_vector(Frame& frame, Pointer keys, const Size& length, const Index& first, int width,
                 Pointer ranks) {
  const Reg own = load(frame.address(keys, first), width);
  const Variable rank(splat(constant(keys.dtype(), 0), width));
  const auto count = [&](Reg from, Reg to, const std::function<Reg(Reg, const Index&)>& precedes) {
    frame.loop(from, to, length, [&](const Index& i) {
      const Reg other = load(frame.address(keys, i));
      rank.set(rank.get() + convert(precedes(other, i), keys.dtype()));
    });
  };
  const Reg start = frame.value(first), end = frame.value(length);
  const Reg stop = minimum(start + width, end);
  const Reg positions = frame.value(first + lanes(width), keys.dtype());
  count(frame.value(0), start, [&](Reg other, const Index&) { return other <= own; });
  count(start, stop, [&](Reg other, const Index& i) {
    return (other < own) | ((other == own) & (frame.value(i, keys.dtype()) < positions));
  });
  count(stop, end, [&](Reg other, const Index&) { return other < own; });
  store(frame.address(ranks, first), rank.get());
}

/// A record's place is the number of records that precede it. No branch depends on the data.
void sort_by_comparing(Frame& frame, const List& list, const List& to) {
  const Size& length = list.length();
  // Vector units compare signed numbers best.
  const DType dtype = list.format().key() == DType::U32 ? DType::I32 : DType::I64;
  const int width =
      std::min(width_for(length), 2 * current_target().cpu().vector_bytes / size_of(dtype));
  const Pointer keys = frame.allocate(dtype, round_up(length.high(), width));
  const Pointer ranks = frame.allocate(dtype, round_up(length.high(), width));
  const Pointer order = frame.allocate(dtype, length.high());
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  frame.loop(length, [&](const Index& i) {
    store(frame.address(keys, i), bitcast(list.read(i).key() ^ sign, dtype));
  });
  frame.loop(ceil_div(length, width), [&](const Index& vector) {
    rank_vector(frame, keys, length, vector * width, width, ranks);
  });
  frame.loop(length, [&](const Index& i) {
    store(order + load(frame.address(ranks, i)), frame.value(i, dtype));
  });
  frame.loop(to.length(), [&](const Index& i) {
    to.write(i, list.read(frame.variable(load(frame.address(order, i)), length)));
  });
}

/// Takes the smallest record that is left, again and again. A word orders by key and then by index.
/// The list has at least `width` records.
void sort_by_minima(Frame& frame, const List& list, const List& to, int width) {
  const RecordFormat format = list.format();
  const Variable lowest(constant(format.word(), 0));
  frame.loop(to.length(), [&](const Index& place) {
    // Words below `lowest` wrap around, and so seem the largest.
    const auto excess = [&](const Index& first) {
      return list.read(first + lanes(width)).word - lowest.get();
    };
    const Variable least(excess(list.length() - width));
    frame.loop((list.length() - 1) / width,
               [&](const Index& i) { least.set(minimum(least.get(), excess(i * width))); });
    Reg folded = least.get();
    for (int half = width / 2; half > 0; half /= 2) {
      folded = minimum(sub_lanes(folded, 0, half), sub_lanes(folded, half, half));
    }
    const Reg word = folded + lowest.get();
    to.write(place, {format, word, {}});
    lowest.set(word + 1);
  });
}

/// One radix pass over the records [first, last) of a list, with a `u32` counter for each digit.
struct PartPass {
  Frame& frame;
  const List& from;
  int bits;
  Reg first, last;
  /// Where the digit starts in the key.
  int first_bit = 0;

  int64_t digits() const { return int64_t{1} << bits; }

  void count(Pointer counters) const {
    for_each_batch(frame, digits(), kCopyWidth, [&](const Index& digit, int64_t size) {
      store(frame.address(counters, digit), splat(constant(DType::U32, 0), int(size)));
    });
    for_each(
        [&](const Record&, Reg digit) { store(counters + digit, load(counters + digit) + 1); });
  }

  /// `places` starts with each digit's first place in `to`.
  void move(Pointer places, const List& to) const {
    for_each([&](const Record& record, Reg digit) {
      const Reg place = load(places + digit);
      store(places + digit, place + 1);
      to.write(frame.variable(place, from.length()), record);
    });
  }

  void for_each(const std::function<void(const Record&, Reg digit)>& visit) const {
    frame.loop(first, last, from.length(), [&](const Index& i) {
      const Record record = from.read(i);
      visit(record, record.digit(bits, constant(DType::U32, first_bit)));
    });
  }
};

/// Replaces each count by the sum of those before it.
void accumulate(Frame& frame, Pointer counts, int64_t size) {
  const Variable sum(constant(DType::U32, 0));
  frame.loop(size, [&](const Index& i) {
    const Reg count = load(frame.address(counts, i));
    store(frame.address(counts, i), sum.get());
    sum.set(sum.get() + count);
  });
}

/// `spare` is a second list like the first.
void sort_by_digits(Frame& frame, const List& list, const List& spare, const List& to,
                    int most_bits) {
  const Pointer counters = frame.allocate(DType::U32, int64_t{1} << most_bits);
  const List buffers[] = {list, spare};
  // Where `to` takes indices alone, the bits that have been used can go.
  const bool keeps_keys = to.format().key_bits > 0;
  RecordFormat format = list.format();
  for (int done = 0, turn = 0; done < list.format().key_bits; turn ^= 1) {
    const int bits = digit_bits_for(list.format().key_bits - done, most_bits);
    const List from = buffers[turn].as(format);
    const PartPass pass{
        frame, from, bits, frame.value(0), frame.value(list.length()), keeps_keys ? done : 0};
    pass.count(counters);
    accumulate(frame, counters, pass.digits());
    done += bits;
    if (!keeps_keys) format.key_bits -= bits;
    pass.move(counters, done == list.format().key_bits ? to : buffers[turn ^ 1].as(format));
  }
}

/// Copies [first, last), which has at least `width` records. The last vector overlaps the others.
void copy_part(Frame& frame, const List& from, const List& to, Reg first, Reg last, int width) {
  const auto copy = [&](Reg start) {
    const Index position =
        frame.variable(minimum(start, last - width), from.length() - width + 1) + lanes(width);
    to.write(position, from.read(position));
  };
  for_range(first, last, copy, width);
}

/// Each digit's first place for the records of `part`, from the counts of all of a row's parts.
Pointer first_places(Frame& frame, Pointer counts, int64_t digits, const Index& part,
                     const Size& parts) {
  const Pointer places = frame.allocate(DType::U32, digits);
  const auto add_parts = [&](const Index& count, bool from_zero) {
    for_each_batch(frame, digits, kCopyWidth, [&](const Index& digit, int64_t size) {
      const int width = int(size);
      const Pointer place = frame.address(places, digit);
      const Variable sum(from_zero ? splat(constant(DType::U32, 0), width) : load(place, width));
      frame.loop(frame.value(0), frame.value(count), parts, [&](const Index& other) {
        sum.set(sum.get() + load(frame.address(counts, other * digits + digit), width));
      });
      store(place, sum.get());
    });
  };
  add_parts(parts, true);
  accumulate(frame, places, digits);
  add_parts(part, false);
  return places;
}

/// Each row is cut into parts, and each pass is two steps: the parts count, and then they move.
Schedule schedule_in_parts(const Lists& keys, const Lists& result) {
  constexpr int64_t kShortestPart = 1 << 15, kMostParts = 64;
  const Size length = keys.length, parts = min(parts_of(length, kShortestPart), kMostParts);
  Schedule schedule{"sort", {}};
  const Lists records = reserve_lists(schedule, keys, length);
  const int64_t counts_offset =
      reserve_workspace(schedule, (keys.rows * parts * 4).high() << kWideDigitBits);

  for (const RadixPass& pass : plan_radix_passes(schedule, records, result, kWideDigitBits)) {
    const auto emit = [=](Frame& frame, bool moves) {
      const Index row = frame.task() / parts, part = frame.task() % parts;
      const List from(frame, pass.from, row);
      const PartPass own{frame, from, pass.bits, frame.value(part * length / parts),
                         frame.value((part + 1) * length / parts)};
      const Pointer counts = frame.address((frame.workspace() + counts_offset).as(DType::U32),
                                           row * parts * own.digits());
      if (moves) {
        return own.move(first_places(frame, counts, own.digits(), part, parts),
                        List(frame, pass.to, row));
      }
      if (pass.from.format == keys.format) {
        copy_part(frame, List(frame, keys, row), from, own.first, own.last, kCopyWidth);
      }
      own.count(frame.address(counts, part * own.digits()));
    };
    for (const bool moves : {false, true}) {
      schedule.steps.push_back({keys.rows * parts, [=](Frame& frame) { emit(frame, moves); }});
    }
  }
  return schedule;
}

}  // namespace

void copy_records(Frame& frame, const List& from, const List& to) {
  const auto copy = [&](int width) {
    copy_part(frame, from, to, frame.value(0), frame.value(from.length()), width);
  };
  const int width = filled_width(from, kCopyWidth);
  frame.if_sizes(from.length() >= width, [&] { copy(width); }, [&] { copy(1); });
}

void sort_in_task(Frame& frame, const List& list, const List& to) {
  const Size &length = list.length(), &wanted = to.length();
  const auto by_digits = [&] {
    const List spare(frame, list.format(), length);
    frame.if_sizes(
        length < kShortestForWideDigits,
        [&] { sort_by_digits(frame, list, spare, to, kNarrowDigitBits); },
        [&] { sort_by_digits(frame, list, spare, to, kWideDigitBits); });
  };
  const auto sort_all = [&] {
    frame.if_sizes(
        length <= kLongestCompared,
        [&] { sort_by_comparing(frame, list.up_to(kLongestCompared), to); }, by_digits);
  };
  if (wanted == length || list.format().is_split()) return sort_all();
  const int width =
      filled_width(list, 2 * current_target().cpu().vector_bytes / size_of(list.format().word()));
  const Size least_margin = min(kMostMinima - wanted, length - max(4 * wanted, width));
  frame.if_sizes(least_margin >= 0, [&] { sort_by_minima(frame, list, to, width); }, sort_all);
}

Step step_over(const Size& count, const Size& cost,
               std::function<void(Frame&, const Index&)> visit) {
  const auto tiling = Tiling::with_blocks_of(count, 1, kTaskCost / cost);
  const auto emit = [tiling, visit = std::move(visit)](Frame& frame) {
    tiling.for_each(frame, frame.task(),
                    [&](const Index& item, const Index&, const Size&) { visit(frame, item); });
  };
  return {tiling.blocks, emit};
}

Step sort_rows_step(const Lists& from, const Lists& to) {
  return step_over(from.rows, from.length * kCostPerRecord, [=](Frame& frame, const Index& row) {
    const List records(frame, from.format, from.length);
    copy_records(frame, List(frame, from, row), records);
    sort_in_task(frame, records, List(frame, to, row));
  });
}

Schedule sort_lists(const Lists& keys, const Lists& result, const CpuMachine& machine) {
  // A row is one thread's if it fits that thread's cache, or nearly does and there are many.
  constexpr int64_t kCacheBytesPerRecord = 32, kManyRows = 16, kNearly = 8;
  const int64_t cached = machine.core_cache_bytes / kCacheBytesPerRecord;
  const Size longest = max((keys.rows >= kManyRows).indicator() * kNearly, 1) * cached;
  const auto in_tasks = [&] {
    const int64_t most = longest.high();
    return Schedule{"sort", {sort_rows_step(keys.up_to(most), result.up_to(most))}};
  };
  const auto in_parts = [&] {
    // Many rows that nearly fit never come here, and need no workspace.
    Lists cut = keys;
    if (keys.length.high() <= kNearly * cached) cut.rows = min(keys.rows, kManyRows - 1);
    return schedule_in_parts(cut, result);
  };
  return by_size(keys.length <= longest, in_tasks, in_parts);
}

Schedule schedule_sort(const Kernel& kernel, const CpuMachine& machine) {
  return unless_empty(
      kernel, [&] { return sort_lists(Lists::operand(kernel), Lists::result(kernel), machine); });
}

}  // namespace detc::cpu
