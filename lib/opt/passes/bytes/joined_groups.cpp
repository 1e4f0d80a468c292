#include "opt/passes/bytes/joined_groups.h"

#include "frontend/ir/products.h"
#include "opt/passes/prepack.h"

namespace detc {
namespace {

constexpr int64_t kMostJoinedFilters = 3 * kPanelWidth;
constexpr int64_t kMostJoinedWeights = 1 << 22;

/// The fewest groups that fill a panel and whole words, or else as many as may be joined.
int64_t groups_to_join(int64_t groups, int64_t channels, int64_t filters) {
  int64_t best = 1;
  if (filters >= kPanelWidth) return best;
  for (int64_t count = 2; count * filters <= kMostJoinedFilters; ++count) {
    if (groups % count != 0) continue;
    best = count;
    if (count * filters >= kPanelWidth && count * channels % kWordBytes == 0) break;
  }
  return best;
}

/// [G, places * channels, N] as [G / count, places * count * channels, count * N].
Value block_diagonal(Value weights, const Size& channels, int64_t count) {
  Builder& builder = weights.builder();
  const Size groups = weights.shape()[0] / count, places = weights.shape()[1] / channels;
  const Size filters = weights.shape()[2];
  const ValueType type{weights.dtype(), {groups, places, count, channels, count, filters}};
  const Value own = elementwise(Op::Eq, {builder.iota(type, 2), builder.iota(type, 4)});
  const Value repeated = broadcast(reshape(weights, {groups, count, places, channels, filters}),
                                   type.shape, {0, 2, 1, 3, 5});
  return reshape(elementwise(Op::Select, {own, repeated, builder.splat(type, 0)}),
                 {groups, places * count * channels, count * filters});
}

}  // namespace

Value JoinedGroups::parted(Value product) const {
  const Size groups = product.shape()[0], m = product.shape()[1], n = product.shape()[2] / count;
  return reshape(transpose(reshape(product, {groups, m, count, n}), {0, 2, 1, 3}),
                 {groups * count, m, n});
}

std::optional<JoinedGroups> join_groups(Value rows, Value weights, ConstantFolder& folder) {
  const Dims groups_first = {2, 0, 1, 3};
  if (rows.op() != Op::Reshape || rows[0].op() != Op::Transpose ||
      rows[0].get<AxesAttributes>().axes != groups_first || !folder.is_constant(weights)) {
    return std::nullopt;
  }
  const Value windows = rows[0][0];
  const Size m = windows.shape()[0], places = windows.shape()[1];
  const Size groups = windows.shape()[2], channels = windows.shape()[3];
  if (rows.shape() != Shape{groups, m, places * channels} || !places.is_fixed() ||
      !channels.is_fixed()) {
    return std::nullopt;
  }
  const int64_t count =
      groups_to_join(groups.fixed(), channels.fixed(), weights.shape()[2].fixed());
  if (count == 1 || weights.type().elements().fixed() > kMostJoinedWeights / count) {
    return std::nullopt;
  }
  const std::optional<Tensor> joined = folder.compute(block_diagonal(weights, channels, count));
  if (!joined) return std::nullopt;

  Value wider = windows.op() == Op::Reshape ? windows[0] : windows;
  if (groups != count) {
    wider = transpose(reshape(wider, {m, places, groups / count, count * channels}), groups_first);
  }
  return JoinedGroups{reshape(wider, {groups / count, m, places * count * channels}),
                      rows.builder().constant(*joined), count};
}

}  // namespace detc
