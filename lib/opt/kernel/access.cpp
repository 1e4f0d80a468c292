#include "opt/kernel/access.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "support/error.h"

namespace detc {
namespace {

class ViewReader {
 public:
  ViewReader(const Graph& graph, const Node& view, const Index& element,
             const StartReader& read_start)
      : graph_(graph),
        view_(view),
        element_(element),
        position_(unflatten(element, view.type.shape)),
        read_start_(read_start) {}

  std::vector<Choice> choices() && {
    switch (view_.op) {
      case Op::Concat: read_concat(); break;
      case Op::Pad: read_pad(); break;
      case Op::DynamicUpdateSlice: read_update(); break;
      default: {
        Position source(shape(0).size());
        for (size_t axis = 0; axis < source.size(); ++axis) source[axis] = coordinate(axis);
        offer(0, source, {});
      }
    }
    return std::move(choices_);
  }

 private:
  const Shape& shape(size_t operand) const {
    return graph_.nodes[view_.operands[operand]].type.shape;
  }

  /// Adds a choice unless it can never be taken. `source` is only called if it can.
  void offer_if(size_t operand, const std::vector<Bound>& bounds,
                const std::function<Index()>& source) {
    if (!choices_.empty() && choices_.back().conditions.empty()) return;
    std::vector<Bound> conditions;
    for (const Bound& bound : bounds) {
      const std::optional<bool> known = bound.known();
      if (known && !*known) return;
      if (!known) conditions.push_back(bound);
    }
    choices_.push_back({{view_.operands[operand], source()}, std::move(conditions)});
  }

  /// Offers the operand at `source`, where that lies inside it and `conditions` hold.
  void offer(size_t operand, Position source, std::vector<Bound> conditions) {
    const Shape& sizes = shape(operand);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      conditions.push_back({source[axis], sizes[axis]});
    }
    offer_if(operand, conditions, [&] {
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        source[axis] = assume({source[axis], sizes[axis]});
      }
      return flatten(source, sizes);
    });
  }

  /// The operand's coordinate, for a view with one source.
  Index coordinate(size_t axis) const {
    switch (view_.op) {
      case Op::Transpose: {
        const Dims& perm = view_.get<AxesAttributes>().axes;
        return position_[std::ranges::find(perm, axis) - perm.begin()];
      }
      case Op::Broadcast:
        return shape(0)[axis] == 1 ? 0 : position_[view_.get<AxesAttributes>().axes[axis]];
      case Op::Slice: {
        const auto& [start, step] = view_.get<SliceAttributes>();
        return position_[axis] * step[axis] + start[axis];
      }
      case Op::Reverse:
        return std::ranges::count(view_.get<AxesAttributes>().axes, axis) != 0
                   ? Index(shape(0)[axis] - 1) - position_[axis]
                   : position_[axis];
      case Op::Window: {
        const auto& [strides, dilation] = view_.get<WindowAttributes>();
        return position_[axis] * strides[axis] + position_[strides.size() + axis] * dilation[axis];
      }
      case Op::Gather: return gathered_coordinate(axis);
      default: DETC_UNREACHABLE();
    }
  }

  Index gathered_coordinate(size_t axis) const {
    const auto& indexing = view_.get<Indexing>();
    Index sum = indexing.follows[axis] < 0 ? 0 : position_[indexing.follows[axis]];
    for (size_t i = 0; i < indexing.indexed.size(); ++i) {
      if (indexing.indexed[i] != int64_t(axis) || indexing.limits[i] == 0) continue;
      Position at;
      for (int64_t index_axis : indexing.index_axes) at.push_back(position_[index_axis]);
      sum =
          sum + read_start_({view_.operands[1 + i], flatten(at, shape(1 + i))}, indexing.limits[i]);
    }
    return sum;
  }

  void read_concat() {
    const int64_t axis = view_.get<AxisAttributes>().axis;
    Position source = position_;
    for (size_t part = 0; part < view_.operands.size(); ++part) {
      offer(part, source, {});
      source[axis] = source[axis] - shape(part)[axis];
    }
  }

  void read_pad() {
    const auto& [low, interior] = view_.get<PadAttributes>();
    Position source = position_;
    std::vector<Bound> between_holes;
    for (size_t axis = 0; axis < source.size(); ++axis) {
      const Index shifted = position_[axis] - low[axis];
      between_holes.push_back({shifted % (interior[axis] + 1), 1});
      source[axis] = shifted / (interior[axis] + 1);
    }
    offer(0, source, between_holes);
    offer(1, {}, {});
  }

  void read_update() {
    Position source = position_;
    for (size_t axis = 0; axis < source.size(); ++axis) {
      const Size limit = shape(0)[axis] - shape(1)[axis];
      if (limit.high() > 0)
        source[axis] = source[axis] - read_start_({view_.operands[2 + axis], 0}, limit);
    }
    offer(1, source, {});
    offer_if(0, {}, [&] { return element_; });
  }

  const Graph& graph_;
  const Node& view_;
  const Index& element_;
  const Position position_;
  const StartReader& read_start_;
  std::vector<Choice> choices_;
};

}  // namespace

std::vector<Choice> view_choices(const Graph& graph, const Node& view, const Index& element,
                                 const StartReader& read_start) {
  if (view.op == Op::Reshape) return {{{view.operands[0], element}, {}}};
  return ViewReader(graph, view, element, read_start).choices();
}

Index concat_destination(const Graph& graph, const Node& concat, size_t part, const Size& offset,
                         const Index& element) {
  Position position = unflatten(element, graph.nodes[concat.operands[part]].type.shape);
  const int64_t axis = concat.get<AxisAttributes>().axis;
  position[axis] = position[axis] + offset;
  return flatten(position, concat.type.shape);
}

Shape reduction_rows(const Node& reduce) {
  const Shape& shape = reduce.type.shape;
  return {shape.begin() + (reduce.get<ReduceAttributes>().counts.partial ? 1 : 0), shape.end()};
}

Size reduction_length(const Graph& graph, const Node& reduce) {
  const Shape& shape = graph.nodes[reduce.operands[0]].type.shape;
  return product(pick(shape, reduce.get<ReduceAttributes>().axes));
}

std::vector<Access> reduction_term(const Graph& graph, const Node& reduce, const Index& row,
                                   const Index& term) {
  const Shape& shape = graph.nodes[reduce.operands[0]].type.shape;
  const Dims& axes = reduce.get<ReduceAttributes>().axes;
  Shape reduced_shape;
  for (int64_t axis : axes) reduced_shape.push_back(shape[axis]);
  Position position = unflatten(row, reduction_rows(reduce));
  const Position reduced = unflatten(term, reduced_shape);
  for (size_t i = 0; i < axes.size(); ++i) position.insert(position.begin() + axes[i], reduced[i]);
  std::vector<Access> accesses;
  accesses.reserve(reduce.operands.size());
  for (NodeId operand : reduce.operands) accesses.push_back({operand, flatten(position, shape)});
  return accesses;
}

}  // namespace detc
