#include "opt/attention_results.h"

#include "frontend/ir/axes.h"

namespace detc {
namespace {

constexpr NodeId kNone = -1, kMany = -2;

/// For each node, the one node that reads it, or else a negative number.
std::vector<NodeId> sole_readers(const Graph& graph) {
  std::vector<NodeId> readers(graph.nodes.size(), kNone);
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    for (const NodeId operand : graph.nodes[id].operands) {
      readers[operand] = readers[operand] == kNone ? id : kMany;
    }
  }
  for (const NodeId result : graph.results) readers[result] = kMany;
  return readers;
}

/// Makes `attention` do what `reader` does to it, if it can.
bool absorb(Node& attention, const Node& reader, const TensorType& read) {
  if (reader.op == Op::Transpose) {
    const Dims& axes = reader.get<AxesAttributes>().axes;
    if (read.shape != attention.type.shape || axes.back() != 3) return false;
    Dims& perm = std::get<AttentionAttributes>(attention.attributes).perm;
    perm = pick(perm, axes);
    attention.type.shape = reader.type.shape;
    return true;
  }
  if (reader.op != Op::Convert || read.dtype != DType::F32 || !is_half(reader.type.dtype)) {
    return reader.op == Op::Reshape;
  }
  attention.type.dtype = reader.type.dtype;
  return true;
}

}  // namespace

Graph fold_attention_results(const Graph& graph) {
  const std::vector<NodeId> readers = sole_readers(graph);
  Graph result = graph;
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    Node& attention = result.nodes[id];
    if (attention.op != Op::Attention) continue;
    std::vector<NodeId> absorbed;
    for (NodeId last = id; readers[last] >= 0; last = readers[last]) {
      if (!absorb(attention, graph.nodes[readers[last]], graph.nodes[last].type)) break;
      absorbed.push_back(readers[last]);
    }
    for (const NodeId reader : absorbed) {
      Node& node = result.nodes[reader];
      node = {Op::Reshape, {attention.type.dtype, node.type.shape}, node.operands, {}, node.names};
    }
  }
  return result;
}

}  // namespace detc
