#include "frontend/ops/quantized/block_dot.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/quantized/blocks.h"

namespace detc {
namespace {

bool fits_f32(DType dtype) { return is_float(dtype) && dtype != DType::F64; }

int read_zero(const Call& call) {
  const Size zero = call.size("zero");
  const int lowest = call[1].dtype() == DType::I8 ? INT8_MIN : 0, highest = lowest + UINT8_MAX;
  if (!zero.is_fixed() || zero.fixed() < lowest || zero.fixed() > highest) {
    fail("\"zero\" must be a code, from ", lowest, " to ", highest, ", not ", zero);
  }
  return int(zero.fixed());
}

/// In rank 3, with a batch of 1.
Blocks read_weights(const Call& call) {
  const Size block = call.size("block");
  if (!block.is_fixed() || !suits_block_dot(block.fixed())) {
    fail("\"block\" must be 16 or a multiple of 32, not ", block);
  }
  const Value codes = call[1];
  if (!is_byte(codes.dtype()) || codes.rank() != 2 || !codes.shape()[1].is_fixed()) {
    fail("block_dot needs codes that are i8 or u8 [N, K], with a fixed K");
  }
  const Shape shape = {codes.shape()[0], ceil_div(codes.shape()[1], block.fixed())};
  const auto batched = [](Value v) { return reshape(v, joined(Shape{1}, v.shape())); };
  const auto per_block = [&](size_t i) {
    return batched(required_as(call[i], shape, [&] {
      return cat(call.label(i), " needs the shape [", join(shape), "], for blocks of ", block);
    }));
  };
  if (!fits_f32(call[2].dtype())) fail("block_dot needs scales that are f32, f16 or bf16");
  Blocks weights{batched(codes), per_block(2), {}, block.fixed(), read_zero(call)};
  if (call.operands().size() > 3) {
    if (!fits_f32(call[3].dtype()) && !is_byte(call[3].dtype())) {
      fail("block_dot needs offsets that are f32, f16 or bf16, or zero points that are i8 or u8");
    }
    weights.shifts = per_block(3);
  }
  return weights;
}

Results lower_block_dot(const Call& call) {
  const Blocks weights = read_weights(call);
  const DType dtype = call[0].dtype();
  if (call[0].rank() == 0) fail("block_dot needs x [..., K], not a scalar");
  const Size columns = weights.codes.shape()[1], depth = weights.codes.shape()[2];
  const Shape rows = drop_axes(call[0].shape(), {call[0].rank() - 1});
  const Value x = required_as(call[0], joined(rows, {depth}), [&] {
    return cat("block_dot inner sizes differ: ", call[0].shape().back(), " and ", depth);
  });
  const Shape shape = joined(rows, {columns});
  check_elements(shape);
  if (call.builder().precision().weights_only) {
    const Value matrix = reshape(convert(decoded(weights), dtype), {columns, depth});
    return lower(call.builder(), find_op("matmul"),
                 {{call.label(0), x}, {call.label(1), transpose(matrix, {1, 0})}}, {});
  }
  const Value sums = block_product(reshape(x, {1, product(rows), depth}), weights);
  return reshape(convert(sums, dtype), shape);
}

}  // namespace

std::vector<OpSpec> block_dot_ops() {
  return {{"block_dot",
           Domain::Floats,
           {{"x"},
            {"codes", Role::Payload},
            {"scales", Role::Payload},
            {.name = "shifts", .role = Role::Payload, .optional = true}},
           {defaulted("block", AttributeKind::Size, 32), defaulted("zero", AttributeKind::Size, 0)},
           lower_block_dot}};
}

}  // namespace detc
