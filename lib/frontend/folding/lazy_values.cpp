#include "frontend/folding/lazy_values.h"

#include <algorithm>
#include <cstring>

#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/axes.h"
#include "support/sha256.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/float16.h"

namespace detc {
namespace {

using Operands = std::vector<Tensor>;
using Reader = Strided (*)(const Node&, const Operands&, const Box&);

/// A view costs 1. The limit bounds both the depth of a read and the arithmetic that it repeats.
constexpr int kArithmeticCost = 8;
constexpr int kMostCost = 64;

Strided read_transpose(const Node& node, const Operands& operands, const Box& box) {
  const Dims& perm = node.get<AxesAttributes>().axes;
  const Dims back = inverse_of(perm);
  const Strided x = read_box(operands[0], {pick(box.start, back), pick(box.size, back)});
  return {{x.type.dtype, box.size}, pick(x.strides, perm), x.first};
}

Strided read_broadcast(const Node& node, const Operands& operands, const Box& box) {
  const Dims& axes = node.get<AxesAttributes>().axes;
  const Dims& from = operands[0].type().shape;
  Box source = whole_box(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) continue;
    source.start[i] = box.start[axes[i]];
    source.size[i] = box.size[axes[i]];
  }
  const Strided x = read_box(operands[0], source);
  Dims strides(box.size.size(), 0);
  for (size_t i = 0; i < from.size(); ++i) strides[axes[i]] = from[i] == 1 ? 0 : x.strides[i];
  return {{x.type.dtype, box.size}, strides, x.first};
}

Strided read_slice(const Node& node, const Operands& operands, const Box& box) {
  const Dims start = node.get<SliceAttributes>().start.fixed();
  const Dims& step = node.get<SliceAttributes>().step;
  Box source = box;
  for (size_t axis = 0; axis < start.size(); ++axis) {
    source.start[axis] = start[axis] + box.start[axis] * step[axis];
    source.size[axis] = (box.size[axis] - 1) * step[axis] + 1;
  }
  Strided x = read_box(operands[0], source);
  for (size_t axis = 0; axis < start.size(); ++axis) {
    if (box.size[axis] > 1) x.strides[axis] *= step[axis];
  }
  x.type.shape = box.size;
  return x;
}

Strided read_reverse(const Node& node, const Operands& operands, const Box& box) {
  const Dims& axes = node.get<AxesAttributes>().axes;
  Box source = box;
  for (int64_t axis : axes) {
    source.start[axis] = node.type.shape[axis].fixed() - box.start[axis] - box.size[axis];
  }
  Strided x = read_box(operands[0], source);
  for (int64_t axis : axes) {
    x.advance((box.size[axis] - 1) * x.strides[axis]);
    x.strides[axis] = -x.strides[axis];
  }
  return x;
}

/// What `box` holds of a part that has its first element at `origin`, in the part's positions.
Box overlap(const Box& box, const Dims& origin, const Tensor& part) {
  Box inside = box;
  for (size_t axis = 0; axis < origin.size(); ++axis) {
    const int64_t first = box.start[axis] - origin[axis];
    const int64_t end = std::min(first + box.size[axis], part.type().shape[axis]);
    inside.start[axis] = std::max<int64_t>(first, 0);
    inside.size[axis] = std::max<int64_t>(end - inside.start[axis], 0);
  }
  return inside;
}

/// Copies that overlap into `result`, which stands for `box`.
void paste(Tensor& result, const Box& box, const Dims& origin, const Tensor& part) {
  const Box inside = overlap(box, origin, part);
  if (product(inside.size) == 0) return;
  Dims start = inside.start;
  for (size_t axis = 0; axis < start.size(); ++axis) start[axis] += origin[axis] - box.start[axis];
  copy_into(result, start, read_box(part, inside));
}

Strided read_concat(const Node& node, const Operands& parts, const Box& box) {
  const int64_t axis = node.get<AxisAttributes>().axis;
  Tensor result(TensorType{node.type.dtype, box.size});
  Dims origin(node.type.rank(), 0);
  for (const Tensor& part : parts) {
    paste(result, box, origin, part);
    origin[axis] += part.type().shape[axis];
  }
  return strided(result);
}

Strided read_pad(const Node& node, const Operands& operands, const Box& box) {
  const Dims origin = node.get<PadAttributes>().low.fixed();
  const Box inside = overlap(box, origin, operands[0]);
  if (inside.size == box.size) return read_box(operands[0], inside);
  Tensor result(TensorType{node.type.dtype, box.size});
  const Dims zeros(node.type.rank(), 0);
  copy_into(result, zeros, {result.type(), zeros, strided(operands[1]).first});
  paste(result, box, origin, operands[0]);
  return strided(result);
}

/// Whole models are rounded to halves, for which the interpreter's loop is too slow.
template <uint16_t (*round)(float)>
Tensor rounded(const Tensor& floats, DType dtype) {
  Tensor halves(TensorType{dtype, floats.type().shape});
  const std::byte* from = floats.bytes().data();
  std::byte* to = halves.mutable_data();
  for (int64_t i = 0, count = floats.type().elements(); i < count; ++i) {
    float value = 0;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    const uint16_t half = round(value);
    std::memcpy(to + i * sizeof half, &half, sizeof half);
  }
  return halves;
}

Strided read_elementwise(const Node& node, const Operands& operands, const Box& box) {
  Operands parts;
  parts.reserve(operands.size());
  for (const Tensor& operand : operands) parts.push_back(dense(read_box(operand, box)));
  if (node.op == Op::Convert && parts[0].type().dtype == DType::F32) {
    if (node.type.dtype == DType::F16) return strided(rounded<f32_to_f16>(parts[0], DType::F16));
    if (node.type.dtype == DType::BF16) return strided(rounded<f32_to_bf16>(parts[0], DType::BF16));
  }
  Node part = node;
  part.type.shape = box.size;
  return strided(evaluate_node(part, parts));
}

/// Null if the node cannot be computed a box at a time.
Reader reader_of(const Node& node) {
  switch (node.op) {
    case Op::Transpose: return read_transpose;
    case Op::Broadcast: return read_broadcast;
    case Op::Slice: return read_slice;
    case Op::Reverse: return read_reverse;
    case Op::Concat: return read_concat;
    case Op::Pad: return all_equal_to(node.get<PadAttributes>().interior, 0) ? read_pad : nullptr;
    default: return is_elementwise(node.op) ? read_elementwise : nullptr;
  }
}

int cost_of(const Node& node, const Operands& operands) {
  int below = 0;
  for (const Tensor& operand : operands) {
    const int cost = operand.recipe() ? operand.recipe()->cost : 0;
    below = is_view(node.op) ? std::max(below, cost) : below + cost;
  }
  return below + (is_view(node.op) ? 1 : kArithmeticCost);
}

std::string identity_of(const Node& node, const Operands& operands) {
  Sha256 hash;
  hash.update(cat(node.op, ' ', node.type, to_string(node.attributes)));
  for (const Tensor& operand : operands)
    hash.update(cat(';', operand.type(), identity_of(operand)));
  return hash.hex();
}

}  // namespace

Tensor evaluate_lazily(const Node& node, const Operands& operands) {
  const Reader reader = reader_of(node);
  const TensorType type = node.type.fixed();
  const bool waits = type.bytes() > kSmallTensorBytes || node.op == Op::Concat;
  const bool has_deferred = std::ranges::any_of(operands, &Tensor::recipe);
  const int cost = cost_of(node, operands);
  if (!reader || type.elements() == 0 || !(waits || has_deferred) || cost > kMostCost) {
    return evaluate_node(node, operands);
  }
  if (!waits) return dense(reader(node, operands, whole_box(type.shape)));

  const auto recipe = std::make_shared<Recipe>();
  recipe->type = type;
  recipe->read = [=](const Box& box) { return reader(node, operands, box); };
  recipe->identity = identity_of(node, operands);
  recipe->cost = cost;
  if (is_view(node.op) && operands.size() == 1 && has_deferred) {
    recipe->bounds = operands[0].recipe()->bounds;
  }
  if (node.op == Op::Concat) {
    recipe->parts = operands;
    recipe->axis = node.get<AxisAttributes>().axis;
  }
  return Tensor::deferred(recipe);
}

}  // namespace detc
