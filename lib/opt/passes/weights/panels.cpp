#include "opt/passes/weights/panels.h"

#include <algorithm>
#include <cmath>

#include "frontend/ir/scalar.h"
#include "opt/passes/prepack.h"
#include "opt/passes/weights/codes.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

Value panels_of(Value matrices) {
  const Size batch = matrices.shape()[0], depth = matrices.shape()[1];
  const Size count = ceil_div(matrices.shape()[2], kPanelWidth);
  const Value padded = pad_axis(matrices, 2, count * kPanelWidth, 0);
  return transpose(reshape(padded, {batch, depth, count, kPanelWidth}), {0, 2, 1, 3});
}

Value stored(Value matrices, Contents& contents) {
  const Size columns = matrices.shape()[2];
  if (!fills_panels(columns.fixed())) return matrices.builder().constant(contents(matrices));
  return out_of_panels(packed_by_parts(matrices, contents, panels_of), columns);
}

/// Whether it converts a byte to a signed integer in which sums of a few bytes cannot wrap.
bool is_widened_byte(const Weight& weight) {
  return weight.op == Op::Convert && is_signed(weight.dtype) && size_of(weight.dtype) > 1 &&
         size_of(weight.operands[0].dtype) == 1;
}

/// Whether it is an integer of about a byte's size.
bool is_small(const Weight& weight) {
  if (!weight.is_leaf()) return is_widened_byte(weight);
  return is_signed(weight.dtype) && weight.stored.type().elements() == 1 &&
         std::abs(number_of(Contents()(weight.stored).bits(0), weight.dtype)) <= UINT8_MAX;
}

}  // namespace

bool fills_panels(int64_t columns) { return columns >= kPanelWidth / 2; }

std::optional<WholeOperand> whole_operand(Value operand, Wholes& wholes) {
  const std::optional<Stack> stack =
      fills_panels(operand.shape()[2].high()) ? find_stack(operand) : std::nullopt;
  const std::optional<Value> whole = stack ? stack->all : wholes(operand);
  std::optional<Weight> weight = whole ? find_weight(*whole) : std::nullopt;
  if (!whole || !weight) return std::nullopt;
  return WholeOperand{*std::move(weight), whole->shape(), stack};
}

Value out_of_panels(Value panels, const Size& columns) {
  const Shape& shape = panels.shape();
  const Shape padded = {shape[0], shape[2], shape[1] * shape[3]};
  return slice_axis(reshape(transpose(panels, {0, 2, 1, 3}), padded), 2, 0, columns);
}

Value packed_by_parts(Value matrices, Contents& contents, const std::function<Value(Value)>& pack) {
  Builder& builder = matrices.builder();
  const Recipe* recipe = matrices.op() == Op::Constant ? matrices.get<Tensor>().recipe() : nullptr;
  const auto is_whole = [](const Tensor& part) { return part.type().shape[2] % kPanelWidth == 0; };
  if (!recipe || recipe->type != matrices.type().fixed() || recipe->axis != 2 ||
      !std::ranges::all_of(recipe->parts, is_whole)) {
    return builder.constant(contents(pack(matrices)));
  }
  std::vector<Value> parts;
  parts.reserve(recipe->parts.size());
  for (const Tensor& part : recipe->parts) parts.push_back(pack(builder.constant(part)));
  return builder.constant(contents(concat(parts, 1)));
}

Value in_own_panels(const Weight& weight, const Shape& shape, Contents& contents) {
  return assembled(weight, shape,
                   [&](const Weight& leaf) { return stored(leaf.stored, contents); });
}

Value in_panels(const Weight& weight, const Shape& shape, Contents& contents) {
  const auto packed = [&](const Weight& leaf) {
    if (!leaf.is_codes()) return stored(leaf.stored, contents);
    return packed_codes(leaf.stored, coding_of(leaf.stored, contents), contents);
  };
  // Every step is exact in `f32`, and a difference of 0 is +0, as the integer's conversion is.
  const auto in_floats = [&](const Weight& part) -> std::optional<Value> {
    if (part.op != Op::Convert || !is_float(part.dtype)) return std::nullopt;
    const Weight* rest = &part.operands[0];
    std::vector<const Weight*> zeros;
    for (; rest->op == Op::Sub && is_small(rest->operands[1]); rest = &rest->operands[0]) {
      zeros.push_back(&rest->operands[1]);
    }
    const Weight& codes = is_widened_byte(*rest) ? rest->operands[0] : *rest;
    if (!codes.is_codes() || (&codes == rest && !zeros.empty())) return std::nullopt;
    const auto spread = [&](Value v) { return repeated(v, codes.repeats, shape); };
    const RaisedCodes floats =
        raised_codes(codes.stored, coding_of(codes.stored, contents), contents);
    Value base = spread(floats.base);
    for (const Weight* zero : zeros) {
      base = elementwise(Op::Add, {base, convert(assembled(*zero, shape, packed), DType::F32)});
    }
    return convert(elementwise(Op::Sub, {spread(floats.raised), base}), part.dtype);
  };
  return assembled(weight, shape, packed, in_floats);
}

}  // namespace detc
