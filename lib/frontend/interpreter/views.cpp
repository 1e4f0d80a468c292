#include "frontend/interpreter/views.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc::interpreter {
namespace {

/// Position p stands for the element `offset + p . strides` of a tensor.
struct Layout {
  int64_t offset = 0;
  Dims strides;

  int64_t at(const Dims& p) const {
    return std::inner_product(p.begin(), p.end(), strides.begin(), offset);
  }
};

/// Position p stands for start + p * step.
Layout box(const Dims& shape, const Dims& start, const Dims& step) {
  Layout layout{0, strides_of(shape)};
  layout.offset = layout.at(start);
  for (size_t axis = 0; axis < shape.size(); ++axis) layout.strides[axis] *= step[axis];
  return layout;
}

Layout whole(const Dims& shape) { return {0, strides_of(shape)}; }

template <size_t kSize>
void copy_elements(const Dims& shape, const std::byte* source, const Layout& from,
                   std::byte* target, const Layout& to) {
  // The last axis has a loop of its own, because constant folding moves whole models through here.
  const int64_t count = shape.empty() ? 1 : shape.back();
  const int64_t read_step = shape.empty() ? 0 : from.strides.back() * int64_t{kSize};
  const int64_t write_step = shape.empty() ? 0 : to.strides.back() * int64_t{kSize};
  for_each_position(drop_axes(shape, {std::ssize(shape) - 1}), [&](int64_t, const Dims& row) {
    const std::byte* read = source + from.at(row) * kSize;
    std::byte* write = target + to.at(row) * kSize;
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(write + i * write_step, read + i * read_step, kSize);
  });
}

/// target[to(p)] = source[from(p)] for each position p of `shape`.
void copy(const Dims& shape, const Tensor& source, const Layout& from, Tensor& target,
          const Layout& to) {
  if (product(shape) == 0) return;
  const int size = size_of(source.type().dtype);
  const auto sized = size == 1   ? copy_elements<1>
                     : size == 2 ? copy_elements<2>
                     : size == 4 ? copy_elements<4>
                                 : copy_elements<8>;
  sized(shape, source.bytes().data(), from, target.mutable_data(), to);
}

Tensor read_through(const Tensor& x, const Dims& shape, const Layout& layout) {
  Tensor result(TensorType{x.type().dtype, shape});
  copy(shape, x, layout, result, whole(shape));
  return result;
}

void write_at(Tensor& target, const Dims& start, const Tensor& part) {
  const Dims& shape = part.type().shape;
  copy(shape, part, whole(shape), target, box(target.type().shape, start, Dims(shape.size(), 1)));
}

Layout broadcast_layout(const Dims& from, int64_t rank, const Dims& axes) {
  const Dims strides = strides_of(from);
  Layout layout{0, Dims(rank, 0)};
  for (size_t i = 0; i < from.size(); ++i) layout.strides[axes[i]] = from[i] == 1 ? 0 : strides[i];
  return layout;
}

Layout reverse_layout(const Dims& shape, const Dims& axes) {
  Dims start(shape.size(), 0);
  Dims step(shape.size(), 1);
  for (int64_t axis : axes) {
    start[axis] = shape[axis] - 1;
    step[axis] = -1;
  }
  return box(shape, start, step);
}

Layout window_layout(const Dims& shape, const WindowAttributes& window) {
  const Dims origin(shape.size(), 0);
  return {0, joined(box(shape, origin, window.strides).strides,
                    box(shape, origin, window.dilation).strides)};
}

Tensor concat(const Node& node, const std::vector<Tensor>& parts) {
  const int64_t axis = node.get<AxisAttributes>().axis;
  Tensor result(node.type.fixed());
  Dims start(node.type.rank(), 0);
  for (const Tensor& part : parts) {
    write_at(result, start, part);
    start[axis] += part.type().shape[axis];
  }
  return result;
}

Tensor pad(const Node& node, const Tensor& x, const Tensor& scalar) {
  const Dims low = node.get<PadAttributes>().low.fixed();
  const Dims& interior = node.get<PadAttributes>().interior;
  const Dims shape = node.type.shape.fixed();
  const size_t rank = shape.size();
  Tensor result = read_through(scalar, shape, {0, Dims(rank, 0)});
  // On each axis, `count` elements of x from `first` on land inside the result.
  Dims first(rank), count(rank), landing(rank), step(rank);
  for (size_t a = 0; a < rank; ++a) {
    const int64_t pitch = interior[a] + 1;
    const auto landing_before = [&](int64_t end) {
      return std::min(ceil_div(std::max<int64_t>(end - low[a], 0), pitch), x.type().shape[a]);
    };
    first[a] = landing_before(0);
    count[a] = landing_before(shape[a]) - first[a];
    if (count[a] == 0) return result;
    landing[a] = low[a] + first[a] * pitch;
    step[a] = count[a] == 1 ? 1 : pitch;
  }
  copy(count, x, box(x.type().shape, first, Dims(rank, 1)), result, box(shape, landing, step));
  return result;
}

Tensor gather(const Node& node, const std::vector<Tensor>& operands) {
  const Tensor& x = operands[0];
  const Dims places = indexed_places(node.get<Indexing>(), node.type.shape.fixed(), x.type().shape,
                                     std::span(operands).subspan(1), /*clamp=*/true);
  Tensor result(node.type.fixed());
  for (int64_t i = 0; i < std::ssize(places); ++i) result.set_bits(i, x.bits(places[i]));
  return result;
}

Tensor dynamic_update_slice(const std::vector<Tensor>& operands) {
  const Dims& shape = operands[0].type().shape;
  const Tensor& update = operands[1];
  Dims start;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Tensor& given = operands[2 + axis];
    start.push_back(std::clamp<int64_t>(index_of(given.bits(0), given.type().dtype), 0,
                                        shape[axis] - update.type().shape[axis]));
  }
  Tensor result = read_through(operands[0], shape, whole(shape));
  write_at(result, start, update);
  return result;
}

}  // namespace

Tensor transposed(const Tensor& x, const Dims& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  const Dims& shape = x.type().shape;
  return read_through(x, pick(shape, perm), {0, pick(strides_of(shape), perm)});
}

Dims indexed_places(const Indexing& indexing, const Dims& shape, const Dims& operand_shape,
                    std::span<const Tensor> starts, bool clamp) {
  const Dims strides = strides_of(operand_shape);
  const Layout in_starts =
      broadcast_layout(pick(shape, indexing.index_axes), std::ssize(shape), indexing.index_axes);
  Layout followed{0, Dims(shape.size(), 0)};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (indexing.follows[axis] >= 0) followed.strides[indexing.follows[axis]] += strides[axis];
  }
  const Dims limits = indexing.limits.fixed();
  Dims places(product(shape));
  for_each_position(shape, [&](int64_t i, const Dims& p) {
    int64_t place = followed.at(p);
    bool inside = true;
    for (size_t j = 0; j < starts.size(); ++j) {
      const int64_t start = index_of(starts[j].bits(in_starts.at(p)), starts[j].type().dtype);
      const int64_t clamped = std::max<int64_t>(std::min(start, limits[j]), 0);
      inside = inside && start >= 0 && start <= limits[j];
      place += clamped * strides[indexing.indexed[j]];
    }
    places[i] = inside || clamp ? place : -1;
  });
  return places;
}

Tensor evaluate_view(const Node& node, const std::vector<Tensor>& operands) {
  const Tensor& x = operands[0];
  const Dims& from = x.type().shape;
  const Dims shape = node.type.shape.fixed();
  switch (node.op) {
    case Op::Reshape: return x.reshaped(shape);
    case Op::Transpose: return transposed(x, node.get<AxesAttributes>().axes);
    case Op::Broadcast:
      return read_through(
          x, shape, broadcast_layout(from, node.type.rank(), node.get<AxesAttributes>().axes));
    case Op::Slice: {
      const auto& [start, step] = node.get<SliceAttributes>();
      return read_through(x, shape, box(from, start.fixed(), step));
    }
    case Op::Reverse:
      return read_through(x, shape, reverse_layout(from, node.get<AxesAttributes>().axes));
    case Op::Window:
      return read_through(x, shape, window_layout(from, node.get<WindowAttributes>()));
    case Op::Concat: return concat(node, operands);
    case Op::Pad: return pad(node, x, operands[1]);
    case Op::Gather: return gather(node, operands);
    case Op::DynamicUpdateSlice: return dynamic_update_slice(operands);
    default: DETC_UNREACHABLE();
  }
}

}  // namespace detc::interpreter
