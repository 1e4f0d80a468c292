#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

Value draw_bits(const Call& call) {
  Builder& builder = call.builder();
  const Value seed = call[0];
  const Shape shape = call.sizes("shape");
  const Shape result = joined(seed.shape(), shape);
  check_shape(builder, result);
  const ValueType streams{DType::U64, {seed.type().elements()}};
  const auto per_stream = [&](Value x) {
    return reshape(broadcast_to(convert(x, DType::U64), seed.shape()), streams.shape);
  };
  Value subsequence = builder.splat(streams, call.get<int64_t>("subsequence"));
  if (call.operands().size() > 2)
    subsequence = elementwise(Op::Add, {per_stream(call[2]), subsequence});
  const Value words =
      builder.add(Op::Philox, {DType::U32, {streams.shape[0], product(shape)}},
                  {per_stream(seed), subsequence,
                   call.operands().size() > 1 ? per_stream(call[1]) : builder.splat(streams, 0)});
  return reshape(words, result);
}

Value draw_uniform(const Call& call) {
  const Value bits = draw_bits(call);
  const Value top = elementwise(Op::Shr, {bits, call.builder().splat(bits.type(), 8)});
  const Value whole = convert(top, DType::F32);
  return elementwise(Op::Mul, {whole, call.builder().filled(whole.type(), 0x1p-24)});
}

Value draw_normal(const Call& call) {
  const Value bits = draw_bits(call);
  return call.builder().add(Op::Normal, {DType::F32, bits.shape()}, {bits});
}

OpSpec random_op(std::string_view name, Value (*draw)(const Call&)) {
  return {
      name,
      Domain::Integers,
      {{"seed", Role::Word},
       {.name = "offset", .role = Role::Word, .optional = true},
       {.name = "stream", .role = Role::Word, .optional = true}},
      {{"shape", AttributeKind::Sizes}, defaulted("subsequence", AttributeKind::Word, int64_t{0})},
      draw};
}

}  // namespace

std::vector<OpSpec> random_ops() {
  return {random_op("rng_bits", draw_bits), random_op("rng_uniform", draw_uniform),
          random_op("rng_normal", draw_normal)};
}

}  // namespace detc
