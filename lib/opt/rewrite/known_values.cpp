#include "opt/rewrite/known_values.h"

#include <algorithm>

#include "opt/rewrite/lazy_values.h"

namespace detc {
namespace {

constexpr int kDeepest = 32;
/// More than any memory holds, and small enough that sums of it do not overflow.
constexpr int64_t kMostBytes = int64_t{1} << 60;

Tensor evaluate_tree(Value value) {
  std::vector<Tensor> operands;
  for (Value operand : value.operands()) operands.push_back(evaluate_tree(operand));
  return evaluate_lazily(value.node(), operands);
}

/// Each dot that reads a weight may transpose and narrow it. That is deferred, and done once.
bool is_shared_work(const Node& node, const Builder& builder) {
  if (node.op != Op::Transpose && node.op != Op::Convert) return false;
  const TensorType& from = builder.node(node.operands[0]).type;
  return node.op == Op::Transpose || size_of(node.type.dtype) < size_of(from.dtype);
}

/// The node's own work, in a type that cannot overflow.
double work_of(const Node& node, const Builder& builder) {
  if (node.op == Op::Constant || node.op == Op::Reshape || is_shared_work(node, builder)) return 1;
  double work = node.type.elements();
  if (node.op == Op::Dot) work *= builder.node(node.operands[0]).type.shape[2];
  if (node.op == Op::Attention && work > 0) {
    const Dims& keys = builder.node(node.operands[1]).type.shape;
    const int64_t columns = builder.node(node.operands[2]).type.shape[3];
    work = work / columns * keys[2] * (keys[3] + columns);
  }
  if (is_hero(node.op)) {
    for (NodeId operand : node.operands) work += builder.node(operand).type.elements();
  }
  return work + 1;
}

}  // namespace

std::optional<int64_t> KnownValues::stored_bytes(Value value) {
  const std::optional<Cost>& cost = cost_of(value);
  return cost ? std::optional(cost->stored_bytes) : std::nullopt;
}

std::optional<Tensor> KnownValues::compute(Value value) {
  const std::optional<Cost>& cost = cost_of(value);
  if (!cost || cost->work > budget_) return std::nullopt;
  budget_ -= cost->work;
  return evaluate_tree(value);
}

const std::optional<KnownValues::Cost>& KnownValues::cost_of(Value value) {
  const Builder& builder = value.builder();
  while (std::ssize(costs_) <= value.id()) {
    costs_.push_back(estimate(builder.node(static_cast<NodeId>(costs_.size())), builder));
  }
  return costs_[value.id()];
}

std::optional<KnownValues::Cost> KnownValues::estimate(const Node& node,
                                                       const Builder& builder) const {
  if (node.op == Op::Input) return std::nullopt;
  double work = work_of(node, builder);
  Cost cost{.stored_bytes = node.op == Op::Constant ? node.type.bytes() : 0};
  for (NodeId id : node.operands) {
    const std::optional<Cost>& operand = costs_[id];
    if (!operand) return std::nullopt;
    work += operand->work;
    cost.stored_bytes = std::min(cost.stored_bytes + operand->stored_bytes, kMostBytes);
    cost.depth = std::max(cost.depth, operand->depth + 1);
  }
  if (work > budget_ || cost.depth > kDeepest) return std::nullopt;
  cost.work = static_cast<int64_t>(work);
  return cost;
}

}  // namespace detc
