#include "opt/rewrite/weight_concat.h"

#include <algorithm>
#include <numeric>

#include "frontend/ir/axes.h"

namespace detc {
namespace {

using Parts = std::vector<const Weight*>;

bool are_one_number(const Parts& leaves) {
  const auto bits = [](const Weight* leaf) -> std::optional<uint64_t> {
    if (leaf->stored.type().elements() != 1) return std::nullopt;
    return Contents()(leaf->stored).bits(0);
  };
  const std::optional<uint64_t> first = bits(leaves[0]);
  return first && std::ranges::all_of(leaves, [&](auto* leaf) { return bits(leaf) == first; });
}

std::optional<Weight> joined_leaf(Builder& builder, const Parts& leaves, const Dims& lengths,
                                  int64_t axis) {
  const Weight& first = *leaves[0];
  const auto leaf_of = [&](Value stored, int64_t repeats) {
    return Weight{.dtype = first.dtype,
                  .stored = builder.constant(Contents()(stored)),
                  .repeats = with_entry(first.repeats, axis, repeats)};
  };
  if (are_one_number(leaves)) {
    return leaf_of(first.stored, std::accumulate(lengths.begin(), lengths.end(), int64_t{0}));
  }
  // A vector gets an element for each position, which costs little.
  const bool is_vector = first.stored.type().elements() == first.stored.shape()[axis];
  const int64_t block = is_vector ? 1 : first.repeats[axis];
  std::vector<Value> stored;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Weight& leaf = *leaves[i];
    const int64_t own = leaf.repeats[axis];
    if (leaf.repeats != with_entry(first.repeats, axis, is_vector ? own : block) ||
        lengths[i] % block != 0) {
      return std::nullopt;
    }
    stored.push_back(repeated(leaf.stored,
                              with_entry(Dims(leaf.stored.rank(), 1), axis, own / block),
                              with_entry(leaf.stored.shape(), axis, lengths[i] / block)));
  }
  return leaf_of(concat(stored, axis), block);
}

}  // namespace

std::optional<Weight> concatenated(Builder& builder, const Parts& parts, const Dims& lengths,
                                   int64_t axis) {
  Weight whole{parts[0]->op, parts[0]->dtype};
  const auto is_alike = [&](auto* part) {
    return part->op == whole.op && part->dtype == whole.dtype;
  };
  if (!std::ranges::all_of(parts, is_alike)) return std::nullopt;
  if (whole.is_leaf()) return joined_leaf(builder, parts, lengths, axis);
  for (size_t i = 0; i < parts[0]->operands.size(); ++i) {
    Parts operands = parts;
    for (const Weight*& operand : operands) operand = &operand->operands[i];
    std::optional<Weight> operand = concatenated(builder, operands, lengths, axis);
    if (!operand) return std::nullopt;
    whole.operands.push_back(*std::move(operand));
  }
  return whole;
}

}  // namespace detc
