#include "opt/rewrite/weights.h"

#include <algorithm>
#include <deque>

#include "frontend/folding/lazy_values.h"
#include "frontend/ir/axes.h"
#include "opt/rewrite/decodes.h"
#include "opt/rewrite/weight_concat.h"
#include "support/text.h"

namespace detc {
namespace {

/// The most views above one leaf, the most parts of a concatenation, and the most leaves and ops.
constexpr size_t kMostViews = 24, kMostParts = 64;
constexpr int kMostTerms = 24;

/// Neighbouring digits of a row-major position, along which a leaf either changes or repeats. An
/// axis whose last block is short does both, and cannot be cut.
struct Digits {
  int64_t size, repeats;

  bool changes() const { return repeats < size; }
};

std::deque<Digits> digits_of(const Dims& shape, const Dims& repeats) {
  std::deque<Digits> all;
  const auto append = [&](const Digits& next) {
    if (next.size == 1) return;
    const bool joins = !all.empty() && ((all.back().repeats == 1 && next.repeats == 1) ||
                                        (!all.back().changes() && !next.changes()));
    if (!joins) return all.push_back(next);
    all.back() = {all.back().size * next.size, all.back().repeats * next.repeats};
  };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t times = std::min(repeats[axis], shape[axis]);
    if (shape[axis] % times != 0) {
      append({shape[axis], times});
    } else {
      append({shape[axis] / times, 1});
      append({times, times});
    }
  }
  return all;
}

/// Nothing if a new axis would repeat a pattern, rather than each element.
std::optional<Dims> reshaped_repeats(const Dims& from, const Dims& repeats, const Dims& to) {
  std::deque<Digits> digits = digits_of(from, repeats);
  Dims result;
  for (const int64_t size : to) {
    int64_t times = 1;
    for (int64_t left = size; left > 1;) {
      Digits& next = digits.front();
      const int64_t taken = std::min(left, next.size);
      const bool is_ragged = next.changes() && next.repeats > 1;
      if (left % taken != 0 || next.size % taken != 0 || (next.changes() && times > 1) ||
          (is_ragged && (left != size || next.size != size))) {
        return std::nullopt;
      }
      const int64_t share = std::min(next.repeats, taken);
      times *= share;
      left /= taken;
      next = {next.size / taken, next.repeats / share};
      if (next.size == 1) digits.pop_front();
    }
    result.push_back(times);
  }
  return result;
}

/// The repeats of a leaf under `view`, unless the view breaks up its blocks.
std::optional<Dims> repeats_under(Value view, const Dims& repeats) {
  const Dims from = view[0].shape().fixed(), to = view.shape().fixed();
  const auto keeps_blocks = [&](const auto& does) {
    const bool all = std::ranges::all_of(axis_range(0, view.rank()), [&](int64_t axis) {
      return repeats[axis] == 1 || does(axis, repeats[axis] >= from[axis]);
    });
    return all ? std::optional(repeats) : std::nullopt;
  };
  switch (view.op()) {
    case Op::Reshape: return reshaped_repeats(from, repeats, to);
    case Op::Transpose: return pick(repeats, view.get<AxesAttributes>().axes);
    case Op::Broadcast: {
      Dims result = to;
      for (size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] > 1) result[view.get<AxesAttributes>().axes[axis]] = repeats[axis];
      }
      return result;
    }
    case Op::Slice:
      return keeps_blocks([&, &cut = view.get<SliceAttributes>()](int64_t axis, bool is_level) {
        return is_level || (cut.start[axis].fixed() % repeats[axis] == 0 && cut.step[axis] == 1);
      });
    case Op::Reverse:
      return keeps_blocks(
          [&](int64_t axis, bool is_level) { return is_level || from[axis] % repeats[axis] == 0; });
    default:
      return keeps_blocks([&](int64_t axis, bool) {
        return from[axis] == to[axis] && view.get<PadAttributes>().low[axis] == 0;
      });
  }
}

/// What a leaf stores under `view`, where it has these repeats.
Value stored_under(Value view, Value stored, const Dims& repeats) {
  Shape shape = view.shape();
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    shape[axis] = ceil_div(shape[axis], repeats[axis]);
  }
  if (stored == view[0] && shape == view.shape()) return view;
  Attributes attributes = view.node().attributes;
  if (view.op() == Op::Reshape ||
      (view.op() == Op::Broadcast && std::ranges::is_sorted(view.get<AxesAttributes>().axes))) {
    return reshape(stored, shape);
  }
  if (auto* cut = std::get_if<SliceAttributes>(&attributes)) {
    for (int64_t axis = 0; axis < view.rank(); ++axis) {
      cut->start[axis] = cut->start[axis] / repeats[axis];
    }
  }
  std::vector<Value> operands = view.operands();
  operands[0] = stored;
  return view.builder().add(view.op(), {stored.dtype(), shape}, operands, std::move(attributes));
}

/// The weight under `views`, of which the outermost is first.
std::optional<Weight> under_views(Weight weight, const std::vector<Value>& views) {
  for (Weight& operand : weight.operands) {
    std::optional<Weight> viewed = under_views(std::move(operand), views);
    if (!viewed) return std::nullopt;
    operand = *std::move(viewed);
  }
  for (auto view = views.rbegin(); weight.is_leaf() && view != views.rend(); ++view) {
    std::optional<Dims> repeats = repeats_under(*view, weight.repeats);
    if (!repeats) return std::nullopt;
    weight.stored = stored_under(*view, weight.stored, *repeats);
    weight.repeats = *std::move(repeats);
    for (int64_t axis = 0; axis < view->rank(); ++axis) {
      weight.repeats[axis] = std::min(weight.repeats[axis], view->shape()[axis].fixed());
    }
  }
  return weight;
}

class WeightFinder {
 public:
  /// The parts of a concatenation hold no other, which bounds the work.
  explicit WeightFinder(bool is_part) : is_part_(is_part) {}

  bool has_joined() const { return has_joined_; }

  /// `views` lie above `v`, the outermost first.
  std::optional<Weight> find(Value v, std::vector<Value> views) {
    for (;; v = v[0]) {
      if (!v.type().is_fixed() || v.type().elements() == 0) return std::nullopt;
      if (!is_fixed_view(v) || views.size() == kMostViews) break;
      views.push_back(v);
    }
    if (++terms_ > kMostTerms) return std::nullopt;
    if (v.op() == Op::Constant) {
      return under_views({.dtype = v.dtype(), .stored = v, .repeats = Dims(v.rank(), 1)}, views);
    }
    // What pads a result does not pad its operands.
    if (std::ranges::count(views, Op::Pad, &Value::op) > 0) return std::nullopt;
    if (v.op() == Op::Concat) {
      std::optional<Weight> whole = join(v);
      return whole ? under_views(*std::move(whole), views) : std::nullopt;
    }
    if (!is_decoding_op(v.op())) return std::nullopt;
    Weight weight{v.op(), v.dtype()};
    for (const Value operand : v.operands()) {
      std::optional<Weight> part = find(operand, views);
      if (!part) return std::nullopt;
      weight.operands.push_back(*std::move(part));
    }
    return weight;
  }

 private:
  std::optional<Weight> join(Value concat) {
    if (is_part_ || concat.node().operands.size() > kMostParts) return std::nullopt;
    has_joined_ = true;
    const int64_t axis = concat.get<AxisAttributes>().axis;
    std::deque<Weight> found;
    std::vector<const Weight*> parts;
    Dims lengths;
    for (const Value operand : concat.operands()) {
      std::optional<Weight> part = WeightFinder(/*is_part=*/true).find(operand, {});
      if (!part) return std::nullopt;
      parts.push_back(&found.emplace_back(*std::move(part)));
      lengths.push_back(operand.shape()[axis].fixed());
    }
    return concatenated(concat.builder(), parts, lengths, axis);
  }

  const bool is_part_;
  bool has_joined_ = false;
  int terms_ = 0;
};

IntegerRange united(const IntegerRange& a, const IntegerRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

template <class Byte>
IntegerRange range_of(std::span<const std::byte> bytes) {
  // Compilers make vectors of a loop whose length is fixed.
  constexpr size_t kLanes = 256;
  Byte low = Byte(bytes[0]), high = low;
  const auto include = [&](const std::byte* first, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      low = std::min(low, Byte(first[i]));
      high = std::max(high, Byte(first[i]));
    }
  };
  for (; bytes.size() >= kLanes; bytes = bytes.subspan(kLanes)) include(bytes.data(), kLanes);
  include(bytes.data(), bytes.size());
  return {low, high};
}

IntegerRange range_of(const Tensor& codes) {
  constexpr int64_t kChunkBytes = 256 << 10;
  const Recipe* recipe = codes.recipe();
  if (recipe && recipe->bounds) return *recipe->bounds;
  IntegerRange range{INT64_MAX, INT64_MIN};
  if (recipe && !recipe->parts.empty()) {
    for (const Tensor& part : recipe->parts) range = united(range, range_of(part));
    return range;
  }
  const bool has_sign = is_signed(codes.type().dtype);
  for_each_chunk(codes, kChunkBytes, [&](std::span<const std::byte> bytes) {
    range = united(range, has_sign ? range_of<int8_t>(bytes) : range_of<uint8_t>(bytes));
    return range.high - range.low <= INT8_MAX;
  });
  return range;
}

}  // namespace

bool is_fixed_view(Value v) {
  switch (v.op()) {
    case Op::Reshape:
    case Op::Transpose:
    case Op::Broadcast:
    case Op::Reverse: return true;
    case Op::Slice: return v.get<SliceAttributes>().start.is_fixed();
    case Op::Pad: return v[1].op() == Op::Constant && v.get<PadAttributes>().low.is_fixed();
    default: return false;
  }
}

bool Weight::is_codes() const { return is_leaf() && size_of(dtype) == 1 && has_codes(); }

bool Weight::has_codes() const {
  if (!is_leaf()) return std::ranges::any_of(operands, &Weight::has_codes);
  return is_integer(dtype) && size_of(dtype) <= 2 && repeats.size() >= 2 &&
         all_equal_to(std::span(repeats).last(2), 1);
}

std::optional<Value> Weight::narrow() const {
  const bool widens = op == Op::Convert && size_of(operands[0].dtype) < size_of(dtype);
  const Weight& leaf = widens ? operands[0] : *this;
  if (!leaf.is_leaf() || !all_equal_to(leaf.repeats, 1)) return std::nullopt;
  return leaf.stored;
}

std::optional<Weight> find_weight(Value v) {
  WeightFinder finder(/*is_part=*/false);
  std::optional<Weight> weight = finder.find(v, {});
  // `fold-constants` has joined any other constants that are worth it.
  return weight && (!finder.has_joined() || weight->has_codes()) ? weight : std::nullopt;
}

std::optional<Value> narrow_weight(Value v) {
  const std::optional<Weight> weight = find_weight(v);
  return weight ? weight->narrow() : std::nullopt;
}

Value repeated(Value stored, const Dims& repeats, const Shape& shape) {
  if (all_equal_to(repeats, 1)) return stored;
  if (stored.type().elements() == 1) return broadcast(reshape(stored, {}), shape, {});
  Shape copies, covered;
  Dims axes;
  for (int64_t axis = 0; axis < stored.rank(); ++axis) {
    const bool is_level = stored.shape()[axis] == 1;
    axes.push_back(std::ssize(copies));
    copies.push_back(is_level ? shape[axis] : stored.shape()[axis]);
    if (!is_level && repeats[axis] > 1) copies.push_back(repeats[axis]);
    covered.push_back(is_level ? shape[axis] : stored.shape()[axis] * repeats[axis]);
  }
  return conform(reshape(broadcast(stored, copies, axes), covered), shape);
}

Value assembled(const Weight& weight, const Shape& shape,
                const std::function<Value(const Weight& leaf)>& stored,
                const std::function<std::optional<Value>(const Weight&)>& shortcut) {
  if (weight.is_leaf()) return repeated(stored(weight), weight.repeats, shape);
  if (const std::optional<Value> value = shortcut ? shortcut(weight) : std::nullopt) return *value;
  std::vector<Value> operands;
  operands.reserve(weight.operands.size());
  for (const Weight& operand : weight.operands) {
    operands.push_back(assembled(operand, shape, stored, shortcut));
  }
  return operands[0].builder().add(weight.op, {weight.dtype, shape}, operands);
}

Tensor Contents::operator()(Value v) {
  if (v.op() == Op::Slice) {
    if (!sliced_.contains(v[0].id())) sliced_.emplace(v[0].id(), (*this)(v[0]));
    return evaluate_lazily(v.node(), {sliced_.at(v[0].id())});
  }
  std::vector<Tensor> operands;
  for (Value operand : v.operands()) operands.push_back((*this)(operand));
  return evaluate_lazily(v.node(), operands);
}

IntegerRange Contents::range_of_codes(Value v) {
  const Tensor codes = (*this)(v);
  const auto [entry, added] = ranges_.try_emplace(cat(v.dtype(), identity_of(codes)));
  if (added) entry->second = {codes, range_of(codes)};
  return entry->second.second;
}

}  // namespace detc
