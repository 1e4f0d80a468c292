#include "frontend/interpreter/interpreter.h"

#include <array>

#include "frontend/elementary/host.h"
#include "frontend/interpreter/arithmetic.h"
#include "frontend/interpreter/attention.h"
#include "frontend/interpreter/heroes.h"
#include "frontend/interpreter/views.h"
#include "frontend/ir/checks.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"
#include "tensor/element.h"
#include "tensor/philox.h"

namespace detc {
namespace {

Tensor evaluate_iota(const Node& node) {
  const int64_t axis = node.get<AxisAttributes>().axis;
  Tensor result(node.type.fixed());
  interpreter::for_each_position(result.type().shape, [&](int64_t i, const Dims& position) {
    result.set_bits(i, convert_bits(position[axis], DType::I64, node.type.dtype));
  });
  return result;
}

Tensor evaluate_philox(const Node& node, const std::vector<Tensor>& operands) {
  const int64_t length = node.type.shape[1].fixed();
  Tensor result(node.type.fixed());
  for (int64_t i = 0, count = result.type().elements(); i < count; ++i) {
    const auto operand = [&](int number) { return operands[number].bits(i / length); };
    result.set_bits(i, philox_word(operand(0), operand(1), operand(2), i % length));
  }
  return result;
}

/// `dtype` is that of the last operand.
uint64_t element(const Node& node, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  switch (node.op) {
    case Op::Select: return a != 0 ? b : c;
    case Op::Convert: return convert_bits(a, dtype, node.type.dtype);
    case Op::Bitcast: return a;
    case Op::Normal: return bits_of(normal_of_word(a), DType::F32);
    default: return interpreter::apply(node.op, dtype, a, b, c);
  }
}

Tensor evaluate_elementwise(const Node& node, const std::vector<Tensor>& operands) {
  const DType dtype = operands.back().type().dtype;
  Tensor result(node.type.fixed());
  std::array<uint64_t, 3> bits{};
  for (int64_t i = 0, count = result.type().elements(); i < count; ++i) {
    for (size_t j = 0; j < operands.size(); ++j) bits[j] = operands[j].bits(i);
    result.set_bits(i, element(node, dtype, bits[0], bits[1], bits[2]));
  }
  return result;
}

void enforce(const CheckSpec& check, uint64_t distance) {
  if (const auto failure = check_failure(check, distance)) fail(*failure);
}

/// Of the elements for which `where` holds, if it is given.
uint64_t largest_distance(const CheckSpec& check, const Tensor& x, const Tensor* where = nullptr) {
  uint64_t largest = 0;
  for (int64_t i = 0, count = x.type().elements(); i < count; ++i) {
    if (where != nullptr && where->bits(i) == 0) continue;
    largest = std::max(largest, check.distance_of(value_at(x, i)));
  }
  return largest;
}

Tensor evaluate_check(const CheckSpec& check, const std::vector<Tensor>& operands) {
  enforce(check,
          largest_distance(check, operands[0], operands.size() > 1 ? &operands[1] : nullptr));
  return operands[0];
}

/// For each node, how many times live nodes and outputs read it.
std::vector<int64_t> count_reads(const Graph& graph, const std::vector<bool>& live) {
  std::vector<int64_t> reads(graph.nodes.size());
  for (NodeId result : graph.results) ++reads[result];
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!live[id]) continue;
    for (NodeId operand : graph.nodes[id].operands) ++reads[operand];
  }
  return reads;
}

std::vector<Tensor> evaluate_results(const Graph& graph, const std::vector<Tensor>& inputs) {
  DETC_ASSERT(inputs.size() == graph.inputs.size());
  const std::vector<bool> live = live_nodes(graph);
  std::vector<int64_t> reads_left = count_reads(graph, live);
  std::vector<Tensor> values(graph.nodes.size());
  // A value's last read moves it out, which frees it.
  const auto read_all = [&](const std::vector<NodeId>& ids) {
    std::vector<Tensor> tensors;
    tensors.reserve(ids.size());
    for (NodeId id : ids)
      tensors.push_back(--reads_left[id] == 0 ? std::move(values[id]) : values[id]);
    return tensors;
  };
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!live[id]) continue;
    const Node& node = graph.nodes[id];
    values[id] = node.op == Op::Input ? with_plain_bools(inputs[node.get<InputAttributes>().index])
                                      : evaluate_node(node, read_all(node.operands));
    DETC_ASSERT(node.type == values[id].type());
  }
  return read_all(graph.results);
}

}  // namespace

Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands) {
  DETC_ASSERT(node.op != Op::Input && operands.size() == node.operands.size());
  if (node.type.elements() == 0) return Tensor(node.type.fixed());
  if (node.op == Op::Constant) return node.get<Tensor>();
  if (node.op == Op::Iota) return evaluate_iota(node);
  if (node.op == Op::Philox) return evaluate_philox(node, operands);
  if (node.op == Op::Check) return evaluate_check(node.get<CheckSpec>(), operands);
  if (is_elementwise(node.op)) return evaluate_elementwise(node, operands);
  if (is_view(node.op)) return interpreter::evaluate_view(node, operands);
  if (node.op == Op::Attention) return interpreter::evaluate_attention(node, operands);
  return interpreter::evaluate_hero(node, operands);
}

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs) {
  DETC_ASSERT(graph.ranges.empty());
  if (graph.checks.empty()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto check = check_of(graph.inputs.at(i));
      if (check) enforce(*check, largest_distance(*check, inputs[i]));
    }
    return evaluate_results(graph, inputs);
  }
  std::vector<Tensor> with_state = inputs;
  with_state.emplace_back(graph.inputs.back().type);
  std::vector<Tensor> results = evaluate_results(graph, with_state);
  for (size_t i = 0; i < graph.checks.size(); ++i) enforce(graph.checks[i], results.back().bits(i));
  results.pop_back();
  return results;
}

}  // namespace detc
