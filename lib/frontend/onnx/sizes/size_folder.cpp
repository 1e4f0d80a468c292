#include "frontend/onnx/sizes/size_folder.h"

#include "frontend/ir/axes.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

constexpr int64_t kMostElements = 256;
/// Of a constant that is computed whole for the sake of one element.
constexpr int64_t kMostConstantElements = 1 << 16;
/// Bound the work of one request, and its recursion.
constexpr int kMostVisits = 1 << 14;
constexpr int kDeepest = 256;

Size place_in(const Shape& shape, const Shape& position) {
  Size place;
  for (size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + position[axis];
  return place;
}

Shape position_in(const Shape& shape, Size place) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis].high() < 1) throw NoFormula();
    position[axis] = axis == 0 ? place : place % shape[axis];
    place /= shape[axis];
  }
  return position;
}

int64_t few_elements(const Shape& shape) {
  const Size count = product(shape);
  if (!count.is_fixed() || count.fixed() > kMostElements) throw NoFormula();
  return count.fixed();
}

template <class F>
auto attempted(const F& step) -> std::optional<decltype(step())> try {
  return step();
} catch (const NoFormula&) {
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // A formula is too large to write down.
}

}  // namespace

class SizeFolder::Walk {
 public:
  Walk(SizeFolder& folder, const Grant& grant) : folder_(folder), grant_(grant) {}

  /// The element of an operand that a view passes on.
  Element source_at(Value view, const Shape& position) {
    if (view.op() == Op::Concat) return part_at(view, position);
    if (view.op() == Op::Pad) return padded_at(view, position);
    Shape source = source_of(view, position);
    return {view[0], std::move(source)};
  }

  Number at(Value value, const Shape& position) {
    Place place{value.id(), position};
    const auto found = folder_.known_.find(place);
    if (found != folder_.known_.end()) return found->second;
    if (++visits_ > kMostVisits || ++depth_ > kDeepest) throw NoFormula();
    const std::optional<Number> constant = constant_at(value, position);
    const Number number = constant ? *constant : computed_at(value, position);
    --depth_;
    folder_.known_.emplace(std::move(place), number);
    return number;
  }

 private:
  std::optional<Number> constant_at(Value value, const Shape& position) const {
    if (!position.is_fixed() || !folder_.constants_.is_constant(value)) return std::nullopt;
    const int64_t count = value.type().elements().fixed();
    if (value.op() != Op::Constant && count > kMostConstantElements) return std::nullopt;
    const int64_t place = place_in(value.shape(), position).fixed();
    const std::optional<Tensor> tensor = folder_.constants_.compute(value, 0.25);
    if (!tensor || place < 0 || place >= count) throw NoFormula();
    return Number{value.dtype(), tensor->bits(place)};
  }

  Number computed_at(Value value, const Shape& position) {
    if (is_elementwise(value.op())) {
      std::vector<Number> operands;
      for (const Value operand : value.operands()) operands.push_back(at(operand, position));
      return apply(value.op(), value.dtype(), operands, grant_);
    }
    switch (value.op()) {
      case Op::Size: return number_of_size(value.get<SizeAttributes>().size, value.dtype(), grant_);
      case Op::Iota:
        return number_of_size(position[value.get<AxisAttributes>().axis], value.dtype(), grant_);
      case Op::Reduce: return reduced_at(value, position);
      case Op::Scan: return scanned_at(value, position);
      default: {
        const Element source = source_at(value, position);
        return at(source.value, source.position);
      }
    }
  }

  /// The position in the first operand that a view reads.
  Shape source_of(Value view, Shape position) {
    switch (view.op()) {
      case Op::Reshape: return position_in(view[0].shape(), place_in(view.shape(), position));
      case Op::Transpose: return pick(position, inverse_of(view.get<AxesAttributes>().axes));
      case Op::Broadcast:
        position = pick(position, view.get<AxesAttributes>().axes);
        for (size_t axis = 0; axis < position.size(); ++axis) {
          if (view[0].shape()[axis] == 1) position[axis] = 0;
        }
        return position;
      case Op::Slice:
        for (size_t axis = 0; axis < position.size(); ++axis) {
          const auto& [start, step] = view.get<SliceAttributes>();
          position[axis] = start[axis] + position[axis] * step[axis];
        }
        return position;
      case Op::Reverse:
        for (const int64_t axis : view.get<AxesAttributes>().axes) {
          position[axis] = view.shape()[axis] - 1 - position[axis];
        }
        return position;
      case Op::Gather: return gathered(view, position);
      default: throw NoFormula();
    }
  }

  Shape gathered(Value gather, const Shape& position) {
    const auto& [index_axes, indexed, limits, follows] = gather.get<Indexing>();
    Shape source;
    for (const int64_t axis : follows) source.push_back(axis < 0 ? 0 : position[axis]);
    for (size_t j = 0; j < indexed.size(); ++j) {
      const Size start = size_of_number(at(gather[j + 1], pick(position, index_axes)));
      source[indexed[j]] += clamp(start, 0, limits[j]);
    }
    return source;
  }

  static Element part_at(Value concat, Shape position) {
    const int64_t axis = concat.get<AxisAttributes>().axis;
    const size_t last = concat.node().operands.size() - 1;
    size_t part = 0;
    for (; part < last && !settled(position[axis] < concat[part].shape()[axis]); ++part) {
      position[axis] -= concat[part].shape()[axis];
    }
    return {concat[part], std::move(position)};
  }

  static Element padded_at(Value pad, Shape position) {
    const auto& [low, interior] = pad.get<PadAttributes>();
    if (!all_equal_to(interior, 0)) throw NoFormula();
    for (size_t axis = 0; axis < position.size(); ++axis) {
      position[axis] -= low[axis];
      if (settled(position[axis] < 0) || settled(position[axis] >= pad[0].shape()[axis])) {
        return {pad[1], {}};
      }
    }
    return {pad[0], std::move(position)};
  }

  Number reduced_at(Value reduce, const Shape& position) {
    const auto& attributes = reduce.get<ReduceAttributes>();
    const Shape terms = pick(reduce[0].shape(), attributes.axes);
    const Dims order =
        inverse_of(joined(other_axes(reduce[0].rank(), attributes.axes), attributes.axes));
    return combined(reduce, attributes.combine, few_elements(terms), [&](int64_t i) {
      return pick(joined(position, position_in(terms, i)), order);
    });
  }

  Number scanned_at(Value scan, const Shape& position) {
    const ScanAttributes& attributes = scan.get<ScanAttributes>();
    return combined(scan, attributes.combine, few_elements({position[attributes.axis] + 1}),
                    [&](int64_t i) { return with_entry(position, attributes.axis, i); });
  }

  /// Not of floats, whose order matters.
  Number combined(Value value, Combine combine, int64_t count,
                  const std::function<Shape(int64_t)>& position) {
    if (is_float(value.dtype()) || count < 1) throw NoFormula();
    Number total = at(value[0], position(0));
    for (int64_t i = 1; i < count; ++i) {
      const Number pair[] = {total, at(value[0], position(i))};
      total = apply(op_of(combine), value.dtype(), pair, grant_);
    }
    return total;
  }

  static bool settled(const Condition& condition) {
    if (surely(condition)) return true;
    if (maybe(condition)) throw NoFormula();
    return false;
  }

  SizeFolder& folder_;
  const Grant& grant_;
  int visits_ = 0;
  int depth_ = 0;
};

std::optional<std::vector<Number>> SizeFolder::compute(Value value, const Grant& grant) {
  return attempted([&] {
    Walk walk(*this, grant);
    std::vector<Number> numbers(few_elements(value.shape()));
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      numbers[i] = walk.at(value, position_in(value.shape(), i));
    }
    return numbers;
  });
}

std::optional<Number> SizeFolder::compute(const Element& element, const Grant& grant) {
  return attempted([&] { return Walk(*this, grant).at(element.value, element.position); });
}

std::optional<Element> SizeFolder::source_of(const Element& element) {
  if (!is_view(element.value.op())) return std::nullopt;
  const Grant proved = surely;
  return attempted([&] { return Walk(*this, proved).source_at(element.value, element.position); });
}

void SizeFolder::assume(const Element& element, const Size& size) {
  const DType dtype = element.value.dtype();
  known_.insert_or_assign(
      {element.value.id(), element.position},
      size.is_fixed() ? number_of_size(size, dtype, surely) : Number{dtype, {}, size});
}

Size SizeFolder::range_behind(Value value) {
  for (;;) {
    if (value.op() == Op::Size) return value.get<SizeAttributes>().size;
    Shape sizes = value.shape();
    if (value.op() == Op::Slice) sizes = joined(sizes, value.get<SliceAttributes>().start);
    if (value.op() == Op::Pad) sizes = joined(sizes, value.get<PadAttributes>().low);
    const auto ranged = std::ranges::find(sizes, false, &Size::is_fixed);
    if (ranged != sizes.end()) return *ranged;
    const std::vector<Value> operands = value.operands();
    const auto next = std::ranges::find_if(
        operands, [&](Value operand) { return !constants_.is_constant(operand); });
    if (next == operands.end()) return 0;
    value = *next;
  }
}

}  // namespace detc::onnx
