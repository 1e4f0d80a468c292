#include "frontend/ops/half/overflow.h"

#include <cstring>
#include <set>

#include "frontend/ir/scalar.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
/// The least magnitude that rounds to an infinite `f16`.
constexpr double kLeastOverflow = 65520;

/// The bits of the largest finite magnitude in a tensor of floats.
template <class Bits>
uint64_t largest_finite(const Tensor& tensor) {
  const auto infinity = Bits(identity_bits(Combine::Min, tensor.type().dtype));
  Bits largest = 0;
  for_each_chunk(tensor, kChunkBytes, [&](std::span<const std::byte> bytes) {
    for (size_t place = 0; place < bytes.size(); place += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, &bytes[place], sizeof bits);
      bits &= Bits(~Bits{0}) >> 1;
      if (bits < infinity && bits > largest) largest = bits;
    }
    return true;
  });
  return largest;
}

/// The constants that reach a rounding to `f16` through views and conversions alone.
std::set<NodeId> rounded_constants(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> origins(graph.nodes.size());
  std::set<NodeId> constants;
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    const Node& node = graph.nodes[id];
    const bool keeps = node.op == Op::Convert || (is_view(node.op) && node.operands.size() == 1);
    origins[id] = keeps ? origins[node.operands[0]] : id;
    if (live[id] && node.op == Op::Convert && node.type.dtype == DType::F16 &&
        graph.nodes[origins[id]].op == Op::Constant) {
      constants.insert(origins[id]);
    }
  }
  return constants;
}

}  // namespace

std::vector<std::string> half_overflow_warnings(const Graph& graph) {
  std::vector<std::string> warnings;
  if (graph.precision.half != DType::F16) return warnings;
  for (const NodeId id : rounded_constants(graph)) {
    const Node& node = graph.nodes[id];
    const DType dtype = node.type.dtype;
    if (!is_float(dtype) || dtype == DType::F16) continue;
    const auto scan = dtype == DType::F64   ? largest_finite<uint64_t>
                      : dtype == DType::F32 ? largest_finite<uint32_t>
                                            : largest_finite<uint16_t>;
    const uint64_t largest = scan(node.get<Tensor>());
    if (number_of(largest, dtype) < kLeastOverflow) continue;
    warnings.push_back(cat(node.names.empty() ? "a weight" : "the weight " + quote(node.names[0]),
                           " reaches a magnitude of ", format_element(largest, dtype),
                           ", which is infinite in f16: that ends at 65504",
                           "\n  hint: --half bf16 has the range of f32"));
  }
  return warnings;
}

}  // namespace detc
