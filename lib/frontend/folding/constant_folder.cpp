#include "frontend/folding/constant_folder.h"

#include <algorithm>

#include "frontend/folding/lazy_values.h"
#include "frontend/interpreter/interpreter.h"

namespace detc {
namespace {

/// Of a deferred result's tree.
constexpr int kDeepest = 32;
/// Of looking whether a node is kept.
constexpr double kWorkOfVisit = 8;
/// More than any memory holds, and small enough that sums of it do not overflow.
constexpr int64_t kMostBytes = int64_t{1} << 60;

/// In a type whose products cannot overflow.
double elements(Value value) { return static_cast<double>(value.type().elements().fixed()); }
double size(Value value, int64_t axis) { return static_cast<double>(value.shape()[axis].fixed()); }

/// Each dot that reads a weight may transpose and narrow it. That is deferred, and done once.
bool is_shared_work(Value value) {
  return value.op() == Op::Transpose ||
         (value.op() == Op::Convert && size_of(value.dtype()) < size_of(value[0].dtype()));
}

}  // namespace

bool ConstantFolder::is_constant(Value value) { return tree_of(value).is_constant; }

std::optional<int64_t> ConstantFolder::input_behind(Value value) { return tree_of(value).input; }

std::optional<int64_t> ConstantFolder::stored_bytes(Value value) {
  const Tree& tree = tree_of(value);
  return tree.is_constant ? std::optional(tree.stored_bytes) : std::nullopt;
}

std::optional<Tensor> ConstantFolder::compute(Value value, double share) {
  const bool keeps = results_ == Results::Kept;
  if (keeps && value.op() == Op::Constant) return value.get<Tensor>();
  if (!is_constant(value)) return std::nullopt;
  const std::optional<std::set<NodeId>> needed = afford(value, share * budget_);
  if (!needed) return std::nullopt;
  for (NodeId id : *needed) {
    const Node& node = value.builder().node(id);
    std::vector<Tensor> operands;
    operands.reserve(node.operands.size());
    for (NodeId operand : node.operands) operands.push_back(computed_.at(operand));
    computed_.emplace(id, keeps ? evaluate_node(node, operands) : evaluate_lazily(node, operands));
  }
  Tensor result = computed_.at(value.id());
  if (!keeps)
    computed_ = decltype(computed_)();  // `clear` would take as long as it was ever large.
  return result;
}

const ConstantFolder::Tree& ConstantFolder::tree_of(Value value) {
  while (std::ssize(trees_) <= value.id()) {
    const Value next(&value.builder(), static_cast<NodeId>(trees_.size()));
    Tree tree;
    if (next.op() == Op::Input) tree.input = next.get<InputAttributes>().index;
    if (next.op() == Op::Constant) tree.stored_bytes = next.type().bytes().fixed();
    // A pass leaves a check to the run, which may not take its branch.
    const bool must_run =
        is_control(next.op()) || (next.op() == Op::Check && results_ == Results::Deferred);
    tree.is_constant = !tree.input && !must_run && dims_of(next.node()).empty();
    for (NodeId id : next.node().operands) {
      const Tree& operand = trees_[id];
      tree.input = std::max(tree.input, operand.input);
      tree.is_constant = tree.is_constant && operand.is_constant;
      tree.stored_bytes = std::min(tree.stored_bytes + operand.stored_bytes, kMostBytes);
      tree.depth = std::max(tree.depth, operand.depth + 1);
      tree.work += operand.work;
    }
    if (results_ == Results::Deferred && tree.is_constant) tree.work += 1 + work_of(next);
    trees_.push_back(tree);
  }
  return trees_[value.id()];
}

double ConstantFolder::work_of(Value value) const {
  const bool defers = results_ == Results::Deferred;
  if (value.op() == Op::Constant || value.op() == Op::Reshape) return 0;
  if (defers && is_shared_work(value)) return 0;
  double work = elements(value);
  if (is_product(value.op())) work *= size(value[0], 2);
  if (value.op() == Op::Attention) {
    if (!defers) return elements(value[0]) * elements(value[1]) + work * elements(value[2]);
    const double columns = size(value[2], 3);
    work = work / columns * size(value[1], 2) * (size(value[1], 3) + columns);
  }
  if (is_hero(value.op())) {
    for (Value operand : value.operands()) work += elements(operand);
  }
  return work;
}

std::optional<std::set<NodeId>> ConstantFolder::afford(Value value, double limit) {
  const bool keeps = results_ == Results::Kept;
  const Tree& tree = tree_of(value);
  double work = keeps ? 0 : tree.work;
  if (!keeps && (tree.depth > kDeepest || spent_ + work > limit)) return std::nullopt;
  std::set<NodeId> needed;
  for (std::vector<Value> open = {value}; !open.empty();) {
    const Value next = open.back();
    open.pop_back();
    if (computed_.contains(next.id()) || !needed.insert(next.id()).second) continue;
    if (keeps) {
      // A visit is paid for even if the value turns out to be too dear.
      spent_ += kWorkOfVisit + static_cast<double>(next.node().operands.size());
      work += work_of(next);
      if (spent_ + work > limit) return std::nullopt;
    }
    for (Value operand : next.operands()) open.push_back(operand);
  }
  spent_ += work;
  return needed;
}

}  // namespace detc
