#include "opt/passes/common_subexpressions.h"

#include <algorithm>
#include <unordered_map>

#include "opt/rewrite/rewrite.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

/// Hashes pieces from all over a large tensor, so that mapped weights are mostly left unread. A
/// deferred one is not read at all: if it equals another, the bundle still stores only one.
size_t hash_of(const Tensor& tensor) {
  if (tensor.recipe() && tensor.type().bytes() > kSmallTensorBytes) {
    return std::hash<std::string>{}(identity_of(tensor));
  }
  constexpr size_t kPieces = 16;
  constexpr size_t kPieceBytes = 4096;
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                               tensor.bytes().size());
  size_t hash = 0;
  for (size_t at = 0; at < bytes.size(); at += std::max(kPieceBytes, bytes.size() / kPieces)) {
    hash = hash * 31 + std::hash<std::string_view>{}(bytes.substr(at, kPieceBytes));
  }
  return hash;
}

/// Finds, for each node in turn, the first that computes the same.
class Numbering {
 public:
  Value first_like(Value v) {
    std::vector<Value>& candidates = by_key_[key_of(v)];
    const auto same = [&](Value other) { return other.node().attributes == v.node().attributes; };
    const auto found = std::ranges::find_if(candidates, same);
    const Value first = found != candidates.end() ? *found : candidates.emplace_back(v);
    numbers_[v.id()] = first.id();
    return first;
  }

 private:
  /// Equal for equal nodes, and only for those but for constants whose hashes collide.
  std::string key_of(Value v) const {
    std::vector<NodeId> operands = v.node().operands;
    for (NodeId& operand : operands) operand = numbers_.at(operand);
    if (is_commutative(v.op())) std::ranges::sort(operands);
    return cat(
        v.op(), ' ', v.type(), join(operands), ';',
        v.op() == Op::Constant ? cat(hash_of(v.get<Tensor>())) : to_string(v.node().attributes));
  }

  std::unordered_map<std::string, std::vector<Value>> by_key_;
  std::unordered_map<NodeId, NodeId> numbers_;
};

}  // namespace

Graph eliminate_common_subexpressions(const Graph& graph) {
  Numbering numbering;
  return rewrite(graph, [&](Value v) {
    const Value first = numbering.first_like(v);
    return splat_bits(v) ? v : first;
  });
}

}  // namespace detc
