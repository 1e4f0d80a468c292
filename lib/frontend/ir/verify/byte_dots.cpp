#include "frontend/ir/verify/byte_dots.h"

#include "frontend/ir/products.h"

namespace detc {

bool has_byte_dot_dtypes(bool in_blocks, const std::vector<DType>& dtypes) {
  using enum DType;
  if (!in_blocks) return dtypes == std::vector{I8, U32, I32} || dtypes == std::vector{U8, U32, I32};
  return dtypes == std::vector{I8, U32, F32, F32, I32} ||
         dtypes == std::vector{I8, U32, F32, F32, I32, F32};
}

const char* byte_dot_rules(const Node& node, std::span<const ValueType* const> operands) {
  const bool in_blocks = node.op == Op::BlockDot;
  const auto& how = node.get<ByteDotAttributes>();
  if (in_blocks ? how.block != 16 && how.block != 32 : how.block != 0 || how.zero != 0) {
    return "only a block dot has a zero and a block, which is 16 or 32";
  }
  std::vector<DType> dtypes;
  dtypes.reserve(operands.size());
  for (const ValueType* type : operands) dtypes.push_back(type->dtype);
  if (in_blocks && is_byte(dtypes[1])) dtypes[1] = DType::U32;
  if (!has_byte_dot_dtypes(in_blocks, dtypes) ||
      node.type.dtype != (in_blocks ? DType::F32 : DType::I32)) {
    return "the operands and the result have the dtypes that the op names";
  }
  const Shape& result = node.type.shape;
  if (result.size() != 3 || operands[0]->rank() != 3) return "the tensors have rank 3";
  const Size depth = operands[0]->shape[2];
  if (in_blocks && (!depth.is_fixed() || depth.fixed() > kMaxBlockDotDepth)) {
    return "a block dot's depth is fixed, and within its limit";
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t steps = steps_of(node, i, operands[i]->dtype);
    const Size count = steps == 0 ? Size(1) : depth / steps;
    const Shape shape = is_left_operand(node.op, i) ? Shape{result[0], result[1], count}
                                                    : Shape{result[0], count, result[2]};
    if (operands[i]->shape != shape || (steps > 0 && count * steps != depth)) {
      return "the operands have the shapes that the op names";
    }
  }
  return nullptr;
}

}  // namespace detc
