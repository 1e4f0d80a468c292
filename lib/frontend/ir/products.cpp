#include "frontend/ir/products.h"

#include "support/error.h"

namespace detc {
namespace {

Value add_product(Op op, DType dtype, const std::vector<Value>& operands,
                  ByteDotAttributes attributes) {
  const Shape& a = operands[0].shape();
  const ValueType type{dtype, {a[0], a[1], operands[1].shape()[2]}};
  Builder& builder = operands[0].builder();
  return a[2] == 0 ? builder.splat(type, 0) : builder.add(op, type, operands, attributes);
}

}  // namespace

int64_t steps_of(const Node& product, size_t operand, DType dtype) {
  if (product.op == Op::Dot || operand == 0) return 1;
  if (operand == 1) return dtype == DType::U32 ? kWordBytes : 1;
  return product.get<ByteDotAttributes>().block;
}

Value words_of(Value bytes) {
  const Shape& shape = bytes.shape();
  const ValueType type{DType::U32, {shape[0], shape[1] / kWordBytes, shape[2]}};
  const Value groups =
      reshape(bitcast(bytes, DType::U8), {shape[0], type.shape[1], kWordBytes, shape[2]});
  const auto byte = [&](int64_t place) {
    return convert(reshape(slice_axis(groups, 2, place, place + 1), type.shape), DType::U32);
  };
  Value words = byte(0);
  for (int64_t place = 1; place < kWordBytes; ++place) {
    const Value shifted =
        elementwise(Op::Shl, {byte(place), bytes.builder().splat(type, 8 * place)});
    words = elementwise(Op::Or, {words, shifted});
  }
  return words;
}

Value byte_dot(Value a, Value b, Value b_sums, int most) {
  return add_product(Op::ByteDot, DType::I32, {a, b, b_sums}, {.most = most});
}

Value block_dot(const std::vector<Value>& operands, ByteDotAttributes attributes) {
  return add_product(Op::BlockDot, DType::F32, operands, attributes);
}

}  // namespace detc
