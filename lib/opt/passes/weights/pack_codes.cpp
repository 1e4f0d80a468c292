#include "opt/passes/weights/pack_codes.h"

#include "frontend/ir/products.h"
#include "opt/rewrite/rewrite.h"

namespace detc {

Graph pack_codes(const Graph& graph) {
  return rewrite(graph, [](Value v) -> std::optional<Value> {
    if (v.op() != Op::BlockDot || v[block_dot_operand::kB].dtype() == DType::U32) {
      return std::nullopt;
    }
    std::vector<Value> operands = v.operands();
    Value& codes = operands[block_dot_operand::kB];
    ByteDotAttributes attributes = v.get<ByteDotAttributes>();
    if (codes.dtype() == DType::I8) {
      codes = elementwise(Op::Xor, {codes, v.builder().splat(codes.type(), 0x80)});
      attributes.zero += 0x80;
    }
    codes = words_of(codes);
    return block_dot(operands, attributes);
  });
}

}  // namespace detc
