#include "opt/passes/weights/pack_codes.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "opt/passes/weights/codes.h"
#include "opt/passes/weights/panels.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/wholes.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

/// A byte dot multiplies wider codes fastest as whole bytes.
constexpr int kMostOfNarrowBytes = 15;

class CodePacker {
 public:
  std::optional<Value> operator()(Value v) {
    if (!is_product(v.op()) || v.op() == Op::Dot) return std::nullopt;
    std::vector<Value> operands = v.operands();
    ByteDotAttributes attributes = v.get<ByteDotAttributes>();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (is_left_operand(v.op(), i)) continue;
      if (i != block_dot_operand::kB || operands[i].dtype() == DType::U32) {
        const bool may_narrow = v.op() == Op::ByteDot && i == byte_dot_operand::kB &&
                                attributes.most <= kMostOfNarrowBytes;
        const std::optional<Value> narrow = may_narrow ? narrowed_words(operands[i]) : std::nullopt;
        operands[i] = narrow ? *narrow : packed_factors(operands[i]);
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
  /// Scales and the like are few, and are read fastest in their own dtypes.
  Value packed_factors(Value operand) {
    const std::optional<WholeOperand> whole = whole_operand(operand, wholes_);
    if (!whole) return operand;
    return whole->part(in_own_panels(whole->weight, whole->shape, contents_), operand.shape());
  }

  /// A byte dot's words in fewer bits, if they are many enough to be worth decoding.
  std::optional<Value> narrowed_words(Value words) {
    const std::optional<Value> stored = narrow_weight(words);
    if (!stored || stored->type() != words.type() ||
        words.type().bytes().fixed() <= kSmallTensorBytes) {
      return std::nullopt;
    }
    const Value codes = words.builder().constant(bytes_of_words(contents_(*stored)));
    return signed_words(codes, coding_of(codes, contents_), contents_);
  }

  std::pair<Value, Coding> in_words(Value bytes) {
    const std::optional<WholeOperand> whole = whole_operand(bytes, wholes_);
    if (!whole || !whole->weight.is_codes()) {
      const Coding coding{is_signed(bytes.dtype()) ? INT8_MIN : 0};
      if (coding.low != 0) {
        bytes = elementwise(Op::Xor, {bytes, bytes.builder().filled(bytes.type(), coding.low)});
      }
      return {words_of(bytes), coding};
    }
    const auto in_fours = [](const Shape& shape) {
      return with_entry(shape, 1, shape[1] / kWordBytes);
    };
    const Weight& leaf = whole->weight;
    const Coding coding = coding_of(leaf.stored, contents_);
    const Value words = repeated(packed_words(leaf.stored, coding, contents_), leaf.repeats,
                                 in_fours(whole->shape));
    return {whole->part(words, in_fours(bytes.shape())), coding};
  }

  Contents contents_;
  Wholes wholes_;
};

}  // namespace

Graph pack_codes(const Graph& graph) { return rewrite(graph, CodePacker()); }

}  // namespace detc
