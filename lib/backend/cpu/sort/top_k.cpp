#include <algorithm>

#include "backend/cpu/sort/sort.h"

namespace detc::cpu {
namespace {

constexpr int kWidth = 16;
constexpr int64_t kCostPerKey = 2;
/// A buffer holds this many times k, and a row that fills fewer buffers is sorted whole.
constexpr int64_t kBufferFactor = 3, kFewestBuffers = 4;

/// Room for the k best records so far, and for enough new ones to be worth a sort.
Size buffer_length(const Size& k) { return round_up(kBufferFactor * k, kWidth) + kWidth; }

/// Finds the first k records of a range in one pass. Records that beat the k-th best so far join a
/// buffer, which is sorted and cut back to k when it is full. Most vectors hold no such record.
class Selection {
 public:
  Selection(Frame& frame, const List& from, const Size& k)
      : frame_(frame),
        from_(from),
        buffer_(frame, from.format(), buffer_length(k)),
        best_(frame, from.format(), k),
        filled_(frame.value(0)),
        has_threshold_(constant(DType::Bool, false)),
        threshold_(constant(from.format().key(), 0)) {}

  /// The range has at least k records, and equal keys in it are in the order of their indices.
  const List& run(Reg first, Reg last) {
    const Variable next(first);
    const auto has_more = [&] { return next.get() < last; };
    const auto has_room = [&] { return filled_.get() <= frame_.value(buffer_.length() - kWidth); };
    while_loop(has_more, [&] {
      while_loop([&] { return has_more() & has_room(); },
                 [&] {
                   offer(next.get(), last);
                   next.set(next.get() + kWidth);
                 });
      cut_back();
    });
    return best_;
  }

 private:
  /// Takes what qualifies of the vector at `next`. The list's last vector overlaps the one before.
  void offer(Reg next, Reg last) {
    const Size starts = from_.length() - kWidth + 1;
    const Reg start = minimum(next, frame_.value(starts - 1));
    const Record records = from_.read(frame_.variable(start, starts) + lanes(kWidth));
    const Reg beats = records.key() < threshold_.get();
    if_rarely(any(beats) | ~has_threshold_.get(), [&] {
      const List vector(frame_, from_.format(), kWidth);
      vector.write(lanes(kWidth), records);
      frame_.loop(next - start, minimum(last - start, frame_.value(kWidth)), kWidth,
                  [&](const Index& i) {
                    const Record record = vector.read(i);
                    buffer_.write(frame_.variable(filled_.get(), buffer_.length()), record);
                    const Reg stays = (record.key() < threshold_.get()) | ~has_threshold_.get();
                    filled_.set(filled_.get() + convert(stays, DType::I64));
                  });
    });
  }

  void cut_back() {
    frame_.loop(filled_.get(), frame_.value(buffer_.length()), buffer_.length(),
                [&](const Index& i) { buffer_.write(i, Record::padding(from_.format())); });
    sort_in_task(frame_, buffer_, best_);
    copy_records(frame_, best_, buffer_);
    filled_.set(frame_.value(best_.length()));
    threshold_.set(best_.read(best_.length() - 1).key());
    has_threshold_.set(constant(DType::Bool, true));
  }

  Frame& frame_;
  const List from_, buffer_, best_;
  const Variable filled_, has_threshold_, threshold_;
};

/// Cuts each row of `from` into parts, and puts the k best of each side by side in `to`.
Step select_step(const Lists& from, const Lists& to, const Size& parts, const Size& k) {
  const Size length = from.length;
  const auto select_part = [=](Frame& frame, const Index& item) {
    const Index row = item / parts, part = item % parts;
    Selection selection(frame, List(frame, from, row), k);
    const List& best =
        selection.run(frame.value(part * length / parts), frame.value((part + 1) * length / parts));
    const List target(frame, to, row);
    frame.loop(k, [&](const Index& i) { target.write(part * k + i, best.read(i)); });
  };
  return step_over(from.rows * parts, length / parts * kCostPerKey + 256 * k, select_part);
}

Schedule select_and_sort(const Lists& keys, const Lists& result, const CpuMachine& machine) {
  constexpr int64_t kShortestPart = 1 << 14, kKeysPerCandidate = 64;
  const Size& k = result.length;
  const Size parts = max(min(parts_of(machine.cores, keys.rows),
                             keys.length / max(kShortestPart, kKeysPerCandidate * k)),
                         1);
  if (parts == 1) return {"top_k", {select_step(keys, result, 1, k)}};
  Schedule schedule{"top_k", {}};
  const int64_t longest = std::max(keys.length.high() / kKeysPerCandidate, k.high());
  const int64_t most_parts = keys.rows.high() + machine.cores;
  const Lists candidates =
      reserve_lists(schedule, keys, parts * k, most_parts * k.high()).up_to(longest);
  schedule.steps = {select_step(keys, candidates, parts, k), sort_rows_step(candidates, result)};
  return schedule;
}

}  // namespace

Schedule schedule_top_k(const Kernel& kernel, const CpuMachine& machine) {
  const Lists keys = Lists::operand(kernel), result = Lists::result(kernel);
  const Size shortest_selected = kFewestBuffers * buffer_length(result.length);
  const auto sort = [&] {
    const int64_t longest = shortest_selected.high() - 1;
    return sort_lists(keys.up_to(longest), result.up_to(longest), machine);
  };
  const auto select = [&] {
    return select_and_sort(keys, result.up_to(keys.length.high() / kFewestBuffers / kBufferFactor),
                           machine);
  };
  return unless_empty(kernel,
                      [&] { return by_size(keys.length < shortest_selected, sort, select); });
}

}  // namespace detc::cpu
