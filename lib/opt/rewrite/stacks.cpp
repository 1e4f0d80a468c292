#include "opt/rewrite/stacks.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "opt/rewrite/decodes.h"
#include "opt/rewrite/weights.h"

namespace detc {
namespace {

constexpr int kMostVisits = 128;

bool is_choice(Value v) {
  if ((v.op() != Op::Slice && v.op() != Op::Gather) || !v[0].type().is_fixed() ||
      v[0].rank() == 0 || v.type().elements() * v[0].shape()[0] != v[0].type().elements()) {
    return false;
  }
  if (v.op() == Op::Slice) {
    const Shape& start = v.get<SliceAttributes>().start;
    return !start[0].is_fixed() && v.shape()[0] == 1 && all_equal_to(drop_axes(start, {0}), 0);
  }
  const auto& indexing = v.get<Indexing>();
  const Dims follows = drop_axes(indexing.follows, {0});
  const auto is_whole = [&](int64_t axis) {
    return follows[axis] >= 0 && v.shape()[follows[axis]] == v[0].shape()[axis + 1];
  };
  return indexing.indexed == Dims{0} && v[1].type().elements() == 1 &&
         std::ranges::adjacent_find(follows, std::greater_equal()) == follows.end() &&
         std::ranges::all_of(axis_range(0, std::ssize(follows)), is_whole);
}

bool choose_alike(Value a, Value b) {
  if (a.op() != b.op() || a[0].shape()[0] != b[0].shape()[0]) return false;
  return a.op() == Op::Slice
             ? a.get<SliceAttributes>().start[0] == b.get<SliceAttributes>().start[0]
             : a[1] == b[1] && a.get<Indexing>().limits == b.get<Indexing>().limits;
}

/// For an operand with one more axis in front, which the op leaves alone.
Attributes with_leading_axis(Value v) {
  Attributes attributes = v.node().attributes;
  if (auto* moved = std::get_if<AxesAttributes>(&attributes)) {
    for (int64_t& axis : moved->axes) ++axis;
    if (v.op() != Op::Reverse) moved->axes = joined({0}, moved->axes);
  } else if (auto* cut = std::get_if<SliceAttributes>(&attributes)) {
    *cut = {joined(Shape(1, 0), cut->start), joined({1}, cut->step)};
  } else if (auto* border = std::get_if<PadAttributes>(&attributes)) {
    *border = {joined(Shape(1, 0), border->low), joined({0}, border->interior)};
  }
  return attributes;
}

class Stacker {
 public:
  /// `v` for each choice, along a new first axis. If it depends on none, `v` itself.
  std::optional<Value> stacked(Value v) {
    if (++visits_ > kMostVisits || !v.type().is_fixed()) return std::nullopt;
    if (v.op() == Op::Constant) return v;
    if (is_choice(v)) {
      if (choice_ && !choose_alike(*choice_, v)) return std::nullopt;
      choice_ = v;
      return reshape(v[0], joined(Shape{v[0].shape()[0]}, v.shape()));
    }
    if (!is_decoding_op(v.op()) && !is_fixed_view(v)) return std::nullopt;
    std::vector<Value> operands;
    for (const Value operand : v.operands()) {
      const std::optional<Value> all = stacked(operand);
      if (!all) return std::nullopt;
      operands.push_back(*all);
    }
    if (operands == v.operands() || !choice_) return v;
    const Shape shape = joined(Shape{(*choice_)[0].shape()[0]}, v.shape());
    for (size_t i = 0; i < operands.size() && is_elementwise(v.op()); ++i) {
      if (operands[i] == v[i]) operands[i] = broadcast(v[i], shape, axis_range(1, v.rank() + 1));
    }
    return v.builder().add(v.op(), {v.dtype(), shape}, operands, with_leading_axis(v));
  }

  const std::optional<Value>& choice() const { return choice_; }

 private:
  std::optional<Value> choice_;
  int visits_ = 0;
};

}  // namespace

Value Stack::chosen(Value packed) const {
  const Size count = choice[0].shape()[0];
  const Shape shape = with_entry(packed.shape(), 0, packed.shape()[0] / count);
  const Value each = reshape(packed, joined(Shape{count}, shape));
  if (choice.op() == Op::Slice) {
    const Size place = choice.get<SliceAttributes>().start[0];
    return reshape(slice_axis(each, 0, place, place + 1), shape);
  }
  return packed.builder().add(Op::Gather, {packed.dtype(), shape}, {each, reshape(choice[1], {})},
                              Indexing{{}, {0}, choice.get<Indexing>().limits, {-1, 0, 1, 2}});
}

std::optional<Stack> find_stack(Value matrices) {
  Stacker stacker;
  const std::optional<Value> all = stacker.stacked(matrices);
  const std::optional<Value>& choice = stacker.choice();
  if (!all || !choice) return std::nullopt;
  const Shape& shape = matrices.shape();
  return Stack{reshape(*all, with_entry(shape, 0, all->shape()[0] * shape[0])), *choice};
}

}  // namespace detc
