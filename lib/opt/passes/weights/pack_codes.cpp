#include "opt/passes/weights/pack_codes.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "opt/passes/weights/codes.h"
#include "opt/passes/weights/panels.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/wholes.h"

namespace detc {
namespace {

class CodePacker {
 public:
  std::optional<Value> operator()(Value v) {
    if (!is_product(v.op()) || v.op() == Op::Dot) return std::nullopt;
    std::vector<Value> operands = v.operands();
    ByteDotAttributes attributes = v.get<ByteDotAttributes>();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (is_left_operand(v.op(), i)) continue;
      if (i != block_dot_operand::kB || operands[i].dtype() == DType::U32) {
        operands[i] = in_own_panels(operands[i]);
        continue;
      }
      const auto [words, coding] = in_words(operands[i]);
      operands[i] = words;
      attributes.zero -= coding.low;
      attributes.most = coding.most();
    }
    return v.builder().add(v.op(), v.type(), operands, attributes);
  }

 private:
  std::optional<Weight> whole_weight(Value operand) {
    const std::optional<Value> whole = wholes_(operand);
    return whole ? find_weight(*whole) : std::nullopt;
  }

  /// Scales and the like are few, and are read fastest in their own dtypes.
  Value in_own_panels(Value operand) {
    const std::optional<Weight> weight = whole_weight(operand);
    if (!weight) return operand;
    const auto stored = [&](const Weight& leaf) { return in_panels(leaf.stored, contents_); };
    return part_of(assembled(*weight, operand.shape().high(), stored), operand.shape());
  }

  std::pair<Value, Coding> in_words(Value bytes) {
    const std::optional<Weight> leaf = whole_weight(bytes);
    if (!leaf || !leaf->is_codes()) {
      const Coding coding{is_signed(bytes.dtype()) ? INT8_MIN : 0};
      if (coding.low != 0) {
        bytes = elementwise(Op::Xor, {bytes, bytes.builder().filled(bytes.type(), coding.low)});
      }
      return {words_of(bytes), coding};
    }
    const Coding coding = coding_of(leaf->stored, contents_);
    const Shape shape = with_entry(bytes.shape(), 1, bytes.shape()[1] / kWordBytes);
    const Value words = packed_words(leaf->stored, coding, contents_);
    return {part_of(repeated(words, leaf->repeats, shape.high()), shape), coding};
  }

  Contents contents_;
  Wholes wholes_;
};

}  // namespace

Graph pack_codes(const Graph& graph) { return rewrite(graph, CodePacker()); }

}  // namespace detc
