#include "opt/passes/weights/joins.h"

#include <algorithm>

#include "opt/passes/weights/codes.h"
#include "opt/rewrite/weight_concat.h"
#include "support/error.h"
#include "support/text.h"

namespace detc {

bool can_join(const Weight& weight) {
  if (!weight.is_leaf()) return std::ranges::all_of(weight.operands, can_join);
  return weight.repeats[2] == 1 || weight.stored.type().elements() == 1;
}

std::string form_of(const Weight& weight, bool packs_codes) {
  std::string text = cat('(', weight.op, ' ', weight.dtype);
  for (const Weight& operand : weight.operands) text += form_of(operand, packs_codes);
  if (weight.is_leaf()) text += cat(' ', weight.repeats[0], ' ', weight.repeats[1]);
  if (packs_codes && weight.is_codes()) {
    Contents contents;
    const Coding coding = coding_of(weight.stored, contents);
    text += cat(' ', coding.low, '+', coding.bits);
  }
  return text + ')';
}

Value side_by_side(Builder& builder, const std::vector<const Weight*>& parts, const Dims& columns,
                   const Shape& shape) {
  const std::optional<Weight> whole = concatenated(builder, parts, columns, 2);
  DETC_ASSERT(whole);
  return assembled(*whole, shape, [](const Weight& leaf) { return leaf.stored; });
}

}  // namespace detc
