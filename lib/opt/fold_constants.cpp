#include "opt/fold_constants.h"

#include <algorithm>

#include "opt/known_values.h"
#include "opt/rewrite.h"

namespace detc {
namespace {

/// A result this small is stored whatever it is made from.
constexpr int64_t kSmallBytes = 16 << 10;

/// About a second of work, and enough to go over the weights twice.
int64_t budget_for(const Graph& graph) {
  int64_t budget = int64_t{1} << 25;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::Constant) budget += 2 * node.type.elements();
  }
  return budget;
}

bool is_worth_storing(Value v, int64_t source_bytes) {
  if (v.op() == Op::Constant) return true;
  if (v.op() == Op::Iota || v.op() == Op::Broadcast || v.op() == Op::Window) return false;
  if (v.op() == Op::Reshape && v[0].op() == Op::Constant) return true;  // It shares the bytes.
  if (v.type().bytes() <= kSmallBytes) return true;
  return !is_view(v.op()) && v.op() != Op::Bitcast && v.type().bytes() <= source_bytes;
}

bool is_uniform(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  return !bytes.empty() &&
         std::equal(bytes.begin() + size_of(tensor.type().dtype), bytes.end(), bytes.begin());
}

}  // namespace

Graph fold_constants(const Graph& graph) {
  KnownValues known(budget_for(graph));
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    const std::optional<int64_t> source_bytes = known.stored_bytes(v);
    if (!source_bytes || !is_worth_storing(v, *source_bytes)) return std::nullopt;
    const std::optional<Tensor> tensor = known.compute(v);
    if (!tensor) return std::nullopt;
    return is_uniform(*tensor) ? v.builder().splat(v.type(), tensor->bits(0))
                               : v.builder().constant(*tensor);
  });
}

}  // namespace detc
