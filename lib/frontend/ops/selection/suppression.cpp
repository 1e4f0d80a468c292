#include "frontend/control/loop.h"
#include "frontend/control/measure.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/selection/steps.h"

// A *group* is one class of one batch entry. The candidates are sorted by group, and best first
// within it. Each turn of a loop decides the next 32 of every group that is still open: it tests
// them against the boxes that their group has kept, and then against each other, as bits of a word.
// So a box meets no box that an earlier turn dropped, and a group that is full or done costs
// nothing.
namespace detc::selection {
namespace {

// Unlike Minimum and Maximum, each is one instruction on every target.
Value lesser(Value a, const Arg& b) { return where(a < b, a, b); }
Value greater(Value a, const Arg& b) { return where(a > b, a, b); }

/// Where boxes lie on one axis of the plane.
struct Span {
  Value low, high;

  Span with_axis(int64_t axis) const { return {unsqueezed(low, axis), unsqueezed(high, axis)}; }
  Value overlap(const Span& other) const {
    return greater(lesser(high, other.high) - greater(low, other.low), 0);
  }
};

/// A coordinate that is NaN makes the area NaN, and then every IoU.
struct Boxes {
  Span first, second;
  Value area;

  Boxes with_axis(int64_t axis) const {
    return {first.with_axis(axis), second.with_axis(axis), unsqueezed(area, axis)};
  }
  Value iou(const Boxes& other) const {
    const Value shared = first.overlap(other.first) * second.overlap(other.second);
    return shared / (area + other.area - shared);
  }
};

Value scalar_operand(const Call& call, size_t i, std::string_view name) {
  call.require(same_size(call[i].type().elements(), 1), quote(name), " needs one element, not ",
               call[i].type());
  return reshape(conform(call[i], Shape(call[i].rank(), 1)), {});
}

class Suppression {
 public:
  explicit Suppression(const Call& call) : call_(call), builder_(call.builder()) {
    const auto reason = [] {
      return "non_max_suppression needs boxes [batch, n, 4] and scores [batch, classes, n]";
    };
    if (call[0].rank() != 3 || call[1].rank() != 3) fail(reason());
    const Shape& given = call[1].shape();
    const Shape shape = equated(builder_, call[0].shape(), {given[0], given[2], 4}, reason);
    batch_ = shape[0];
    classes_ = given[1];
    length_ = shape[1];
    groups_ = batch_ * classes_;
    index_ = index_dtype(groups_ * length_);
    boxes_ = conform(call[0], shape);
    scores_ = conform(call[1], {batch_, classes_, length_});
    iou_threshold_ = apply(Op::Maximum, widened(scalar_operand(call, 3, "iou_threshold")), 0);
    if (call.operands().size() > 4) score_threshold_ = scalar_operand(call, 4, "score_threshold");
    read_limit(scalar_operand(call, 2, "per_class"));
  }

  Value result() {
    const DType dtype = result_dtype(call_, max(max(batch_, classes_), length_) - 1);
    const Found found = result_axis(call_, 0, {0, (groups_ * most_kept_).high()});
    if (is_empty({groups_, most_kept_})) return builder_.splat({dtype, {0, 3}}, 0);
    sort_candidates();
    const Kept kept = suppress();
    const auto [group, rank] = items_of(kept.counts, found);
    const Value entry = group / classes_;
    std::vector columns{entry, group - entry * classes_,
                        take(kept.boxes, take(offsets_, group) + rank)};
    for (Value& column : columns) column = unsqueezed(convert(column, dtype), 1);
    return concat(columns, 1);
  }

 private:
  struct Kept {
    /// Of each group.
    Value counts;
    /// Laid out as the candidates are: a group's come first in its part.
    Value boxes;
  };

  void read_limit(Value given) {
    const std::optional<Size> known = known_size(given);
    most_kept_ = known ? clamp(*known, 0, length_) : length_;
    const Value wide = convert(greater(given, 0), DType::U64);
    limit_ = convert(lesser(wide, length_), index_);
  }

  /// A size that the result does not show.
  Found inner(std::string_view what, const Size& most) const {
    return {cat(name_of(call_), '.', what),
            {{0, most.high()}, cat("the count of ", what, " in ", quote(name_of(call_)))}};
  }

  void sort_candidates() {
    const Value scores = flattened(scores_);
    const Value flags =
        score_threshold_ ? scores > *score_threshold_ : apply(Op::Eq, scores, scores);
    Value places = places_of(flags, inner("candidates", groups_ * length_));
    offsets_ = groups_ == 1 ? counting(builder_, 2, index_) * places.shape()[0]
                            : offsets_of(histogram(places / length_, groups_));
    places = take(places, convert(order_of(take(scores, places), {.descending = true}), index_));
    if (groups_ != 1) places = take(places, order_below(places / length_, groups_));
    candidates_ = places;
  }

  /// The boxes with these numbers, for a column of groups.
  Boxes boxes_at(Value group, Value numbers) const {
    const Value rows = group / classes_ * length_ + numbers;
    const Value table = reshape(boxes_, {batch_ * length_, 4});
    const auto coordinate = [&](int64_t i) {
      return widened(take(flattened(slice_axis(table, 1, i, i + 1)), rows));
    };
    const auto span = [&](int64_t axis) -> Span {
      const Value a = coordinate(axis), b = coordinate(axis + 2);
      if (call_.get<bool>("centered")) return {a - b / 2, a + b / 2};
      const Value ascends = a < b;
      return {where(ascends, a, b), where(ascends, b, a)};
    };
    const Span first = span(0), second = span(1);
    return {first, second, (first.high - first.low) * (second.high - second.low)};
  }

  /// For each group, a row for each of `block`: which of `others` overlap it by too much.
  Value overlaps(const Boxes& block, const Boxes& others) const {
    return block.with_axis(2).iou(others.with_axis(1)) > iou_threshold_;
  }

  /// `alive` has a word for each group, from which this clears the bits of the boxes that a better
  /// one of the block suppresses.
  Value settle(const Boxes& block, Value alive) const {
    const Value victims = packed(overlaps(block, block));
    for (int64_t i = 0; i + 1 < kWordBits; ++i) {
      const Value later = slice_axis(victims, 1, i, i + 1) & (int64_t{UINT32_MAX} << (i + 1));
      alive = where((alive & (int64_t{1} << i)) > 0, alive & ~later, alive);
    }
    return alive;
  }

  Kept suppress() const {
    const Size total = candidates_.shape()[0];
    const Value starts = slice_axis(offsets_, 0, 0, groups_);
    const Value ends = slice_axis(offsets_, 0, 1, groups_ + 1);
    const Kept none{filled(builder_, starts.type(), 0), filled(builder_, candidates_.type(), 0)};
    const std::string name = name_of(call_);

    Loop loop(builder_, name, min(ceil_div(min(total, length_), kWordBits), kMostTurns));
    const Kept kept{loop.carry(name, none.counts), loop.carry(name, none.boxes)};
    const Size decided = loop.turn() * kWordBits;
    const Value is_open = (ends - starts > decided) & (kept.counts < limit_);
    // Both sizes are ready before either is measured, so that the host waits once.
    const Value longest = reduce(where(is_open, kept.counts, 0), {0}, Combine::Max);
    const Items open = items_of(convert(is_open, index_), inner("classes", groups_));
    const Found most = inner("boxes", most_kept_);
    const Size depth = measure(longest, most.name, most.dim);

    const Value group = unsqueezed(open.owner, 1);
    const Value start = take(starts, group), count = take(kept.counts, group);
    const Value places = start + decided + counting(builder_, kWordBits, index_);
    const Value numbers = take(candidates_, places) - group * length_;
    const Boxes block = boxes_at(group, numbers);
    // A group that has kept fewer boxes repeats its last.
    const Value ranks = lesser(counting(builder_, depth, index_), count - 1);
    const Boxes earlier = boxes_at(group, take(kept.boxes, start + ranks));
    const Value is_hit = reduce(overlaps(block, earlier), {2}, Combine::Max);
    const Value alive =
        settle(block, unsqueezed(packed(~is_hit & (places < take(ends, group))), 1));

    const Value ones = filled(builder_, {DType::U32, {kWordBits}}, 1);
    const Value bits = ones << counting(builder_, kWordBits, DType::U32);
    const Value rank = count + convert(count_bits(alive & (bits - 1)), index_);
    const Value slots = where((alive & bits) > 0, start + rank, -1);
    const Value next_count = lesser(count + convert(count_bits(alive), index_), limit_);
    const std::vector<Value> last =
        loop.finish({raised(kept.counts, group, next_count), raised(kept.boxes, slots, numbers)},
                    min(group.shape()[0], 1));
    return {last[0], last[1]};
  }

  const Call& call_;
  Builder& builder_;
  Size batch_, classes_, length_, groups_;
  /// Of one group: what the graph shows, and what a run has.
  Size most_kept_;
  Value limit_;
  DType index_ = DType::I32;
  Value boxes_, scores_, iou_threshold_;
  std::optional<Value> score_threshold_;
  /// Their places among the scores, and where each group's begin.
  Value candidates_, offsets_;
};

}  // namespace

Results lower_non_max_suppression(const Call& call) { return Suppression(call).result(); }

}  // namespace detc::selection
