#include "opt/rewrite/decodes.h"

#include <algorithm>
#include <optional>

#include "frontend/ir/products.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

/// Room for two planes of codes, and for scales and offsets that are products themselves.
constexpr int kMostSteps = 64;

/// A product decodes at little cost, so only an operand this small is better folded.
constexpr int64_t kSmallOperandBytes = 1 << 10;

/// Of cheap arithmetic on constants and positions, counted as a tree.
struct Expression {
  int steps = 0;
  double stored_bytes = 0;
  bool has_codes = false;
  /// Whether its arithmetic has made it larger than its constants.
  bool expands = false;
};

double bytes_of(const Node& node) { return double(node.type.bytes().high()); }

std::optional<Expression> expression_of(const Node& node,
                                        const std::vector<std::optional<Expression>>& above) {
  if (node.op == Op::Iota) return Expression{};
  if (node.op == Op::Constant) {
    const DType dtype = node.type.dtype;
    const bool may_be_codes = (is_integer(dtype) && size_of(dtype) <= 2) || dtype == DType::U32;
    return Expression{0, bytes_of(node), may_be_codes && node.type.elements() != 1};
  }
  const bool moves = (node.op >= Op::Reshape && node.op <= Op::Pad) || node.op == Op::Gather;
  if (!moves && !is_decoding_op(node.op)) return std::nullopt;
  Expression whole{moves ? 0 : 1};
  for (const NodeId operand : node.operands) {
    const std::optional<Expression>& part = above[operand];
    if (!part) return std::nullopt;
    whole.steps += part->steps;
    whole.stored_bytes += part->stored_bytes;
    whole.has_codes = whole.has_codes || part->has_codes;
    if (whole.steps > kMostSteps) return std::nullopt;
    whole.expands = whole.expands || part->expands;
  }
  whole.expands =
      (whole.expands || !moves) && whole.has_codes && bytes_of(node) > whole.stored_bytes;
  return whole;
}

}  // namespace

std::vector<bool> find_decodes(const Graph& graph) {
  std::vector<std::optional<Expression>> expressions;
  expressions.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) expressions.push_back(expression_of(node, expressions));

  const auto expands_past = [&](NodeId id, int64_t bytes) {
    const std::optional<Expression>& own = expressions[id];
    return own && own->expands && bytes_of(graph.nodes[id]) > double(bytes);
  };
  std::vector<bool> decodes(graph.nodes.size());
  for (NodeId id = NodeId(graph.nodes.size()) - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    decodes[id] = decodes[id] || expands_past(id, kSmallTensorBytes);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      const bool is_weight =
          node.op == Op::Dot
              ? expands_past(operand, kSmallOperandBytes)
              : is_product(node.op) && !is_left_operand(node.op, i) && expressions[operand];
      if (decodes[id] || is_weight) decodes[operand] = true;
    }
  }
  return decodes;
}

}  // namespace detc
