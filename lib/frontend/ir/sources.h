#pragma once

#include <optional>
#include <span>

#include "frontend/ir/graph.h"

// Where a node's elements come from, for the analyses that bound them.
namespace detc {

/// The operands whose elements a node passes on unchanged.
inline std::span<const NodeId> sources_of(const Node& node) {
  const std::span<const NodeId> operands = node.operands;
  switch (node.op) {
    case Op::Concat:
    case Op::Pad:
    case Op::Minimum:
    case Op::Maximum: return operands;
    case Op::Select: return operands.subspan(1);
    case Op::DynamicUpdateSlice: return operands.first(2);
    default: return operands.first(is_view(node.op) ? 1 : 0);
  }
}

/// The length of the axis whose places a node's elements are. `operand` is the shape of its first
/// operand, if it has one.
inline std::optional<Size> places_counted(const Node& node, const Shape& operand) {
  switch (node.op) {
    case Op::Iota: return node.type.shape[node.get<AxisAttributes>().axis];
    case Op::ArgMin:
    case Op::ArgMax: return operand[node.get<AxisAttributes>().axis];
    case Op::ArgSort:
    case Op::TopK: return operand.back();
    default: return std::nullopt;
  }
}

}  // namespace detc
