#include "frontend/onnx/draft/folder.h"

#include <algorithm>
#include <set>

#include "frontend/interpreter/interpreter.h"

namespace detc::onnx {
namespace {

/// In elements computed: about two seconds of work.
constexpr double kAllowedWork = 1 << 26;
constexpr double kWorkOfVisit = 8;
constexpr int64_t kNoInput = -1;

double work_of(Value value) {
  if (value.op() == Op::Constant || value.op() == Op::Reshape) return 0;
  const auto elements = [](Value v) { return static_cast<double>(v.type().elements()); };
  double work = elements(value);
  if (value.op() == Op::Dot) work *= static_cast<double>(value[0].shape()[2]);
  if (value.op() == Op::Attention)
    return elements(value[0]) * elements(value[1]) + work * elements(value[2]);
  if (is_hero(value.op())) {
    for (Value operand : value.operands()) work += elements(operand);
  }
  return work;
}

}  // namespace

std::optional<int64_t> Folder::input_behind(Value value) {
  while (std::ssize(inputs_behind_) <= value.id()) {
    const Node& node = value.builder().node(static_cast<NodeId>(inputs_behind_.size()));
    int64_t input = node.op == Op::Input ? node.get<InputAttributes>().index : kNoInput;
    for (NodeId operand : node.operands) input = std::max(input, inputs_behind_[operand]);
    inputs_behind_.push_back(input);
  }
  const int64_t input = inputs_behind_[value.id()];
  return input == kNoInput ? std::nullopt : std::optional(input);
}

std::optional<Tensor> Folder::compute(Value value, double share) {
  if (value.op() == Op::Constant) return value.get<Tensor>();
  std::set<NodeId> needed;
  double work = 0;
  for (std::vector<Value> open = {value}; !open.empty();) {
    const Value next = open.back();
    open.pop_back();
    if (computed_.contains(next.id()) || !needed.insert(next.id()).second) continue;
    // A visit is paid for even if the value turns out to be too dear.
    spent_ += kWorkOfVisit + static_cast<double>(next.node().operands.size());
    work += work_of(next);
    if (spent_ + work > share * kAllowedWork) return std::nullopt;
    for (Value operand : next.operands()) open.push_back(operand);
  }
  spent_ += work;
  for (NodeId id : needed) {
    const Node& node = value.builder().node(id);
    std::vector<Tensor> operands;
    operands.reserve(node.operands.size());
    for (NodeId operand : node.operands) operands.push_back(computed_.at(operand));
    computed_.emplace(id, evaluate_node(node, operands));
  }
  return computed_.at(value.id());
}

}  // namespace detc::onnx
