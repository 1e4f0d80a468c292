#include "opt/passes/weights/joins.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "opt/passes/weights/codes.h"
#include "support/text.h"

namespace detc {
namespace {

/// A leaf that is the same in each part stays one number.
bool are_one_number(const std::vector<const Weight*>& leaves) {
  const auto bits = [](const Weight* leaf) -> std::optional<uint64_t> {
    if (leaf->stored.type().elements() != 1) return std::nullopt;
    return Contents()(leaf->stored).bits(0);
  };
  const std::optional<uint64_t> first = bits(leaves[0]);
  return first && std::ranges::all_of(leaves, [&](auto* leaf) { return bits(leaf) == first; });
}

Weight joined_weight(Builder& builder, const std::vector<const Weight*>& parts, int64_t columns) {
  Weight whole{.op = parts[0]->op, .dtype = parts[0]->dtype, .repeats = parts[0]->repeats};
  for (size_t i = 0; i < parts[0]->operands.size(); ++i) {
    std::vector<const Weight*> operands = parts;
    for (const Weight*& operand : operands) operand = &operand->operands[i];
    whole.operands.push_back(joined_weight(builder, operands, columns));
  }
  if (!whole.is_leaf()) return whole;
  if (are_one_number(parts)) {
    whole.stored = builder.constant(Contents()(parts[0]->stored));
    whole.repeats[2] = columns;
    return whole;
  }
  std::vector<Value> leaves;
  leaves.reserve(parts.size());
  for (const Weight* leaf : parts) {
    const Shape& shape = leaf->stored.shape();
    const Size own = shape[2] * leaf->repeats[2];
    leaves.push_back(broadcast(leaf->stored, with_entry(shape, 2, own), {0, 1, 2}));
  }
  whole.stored = builder.constant(Contents()(concat(leaves, 2)));
  whole.repeats[2] = 1;
  return whole;
}

}  // namespace

bool can_join(const Weight& weight) {
  if (!weight.is_leaf()) return std::ranges::all_of(weight.operands, can_join);
  return weight.repeats[2] == 1 || (weight.stored.shape()[1] == 1 && weight.stored.shape()[2] == 1);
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

Value side_by_side(Builder& builder, const std::vector<const Weight*>& parts, const Shape& shape) {
  return assembled(joined_weight(builder, parts, shape[2].fixed()), shape,
                   [](const Weight& leaf) { return leaf.stored; });
}

}  // namespace detc
