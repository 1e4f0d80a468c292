#include "frontend/interpreter/interpreter.h"

#include <array>

#include "frontend/elementary/host.h"
#include "frontend/interpreter/arithmetic.h"
#include "frontend/interpreter/attention.h"
#include "frontend/interpreter/heroes.h"
#include "frontend/interpreter/run.h"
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

Tensor evaluate_check(const CheckSpec& check, const std::vector<Tensor>& operands) {
  const uint64_t distance = interpreter::largest_distance(check, operands);
  if (const auto failure = check_failure(check, distance)) fail(*failure);
  return operands[0];
}

}  // namespace

Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands) {
  DETC_ASSERT(node.op != Op::Input && !is_control(node.op) &&
              operands.size() == node.operands.size());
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

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                             int64_t max_turns) {
  DETC_ASSERT(graph.ranges.empty());
  if (graph.checks.empty()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto check = check_of(graph.inputs.at(i))) evaluate_check(*check, {inputs[i]});
    }
    return interpreter::run(graph, inputs, max_turns);
  }
  std::vector<Tensor> with_state = inputs;
  with_state.emplace_back(graph.inputs.back().type);
  std::vector<Tensor> results = interpreter::run(graph, with_state, max_turns);
  for (size_t i = 0; i < graph.checks.size(); ++i) {
    if (const auto failure = check_failure(graph.checks[i], results.back().bits(i))) fail(*failure);
  }
  results.pop_back();
  return results;
}

}  // namespace detc
