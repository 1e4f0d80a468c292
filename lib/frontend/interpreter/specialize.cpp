#include "frontend/interpreter/specialize.h"

#include "support/error.h"

namespace detc {
namespace {

void check_sizes(const Graph& graph, const DimValues& sizes) {
  for (const auto& [name, range] : graph.ranges) {
    const auto size = sizes.find(name);
    if (size == sizes.end()) fail("the dimension ", quote(name), " has no size");
    if (size->second >= range.low && size->second <= range.high) continue;
    fail("the dimension ", quote(name), " is ", size->second, ", outside its range ", range.low,
         "..", range.high);
  }
  for (const auto& [holds, node, reason] : graph.requirements) {
    if (holds.evaluate(sizes) != 0) continue;
    fail(node.empty() ? "the graph" : "the node " + quote(node), " needs ", holds, ": ", reason);
  }
}

/// Replaces each size in attributes by its number.
struct Fixer {
  void operator()(Size& size) const { size = size.at(sizes); }
  void operator()(Shape& shape) const { shape = shape.at(sizes); }
  void operator()(SizeAttributes& attributes) const { (*this)(attributes.size); }
  void operator()(SliceAttributes& attributes) const { (*this)(attributes.start); }
  void operator()(PadAttributes& attributes) const { (*this)(attributes.low); }
  void operator()(Indexing& indexing) const { (*this)(indexing.limits); }
  void operator()(ScatterAttributes& attributes) const { (*this)(attributes.indexing); }
  void operator()(ReduceAttributes& attributes) const { (*this)(attributes.counts.total); }
  void operator()(CheckSpec& check) const {
    if (!check.formulas) return;
    check.low = static_cast<long double>(check.formulas->low.evaluate(sizes));
    check.high = static_cast<long double>(check.formulas->high.evaluate(sizes));
    check.formulas.reset();
  }
  void operator()(auto&) const {}

  const DimValues& sizes;
};

}  // namespace

Graph specialize(const Graph& graph, const DimValues& sizes) {
  check_sizes(graph, sizes);
  Graph fixed = graph;
  for (const auto& [name, range] : graph.ranges) fixed.dims[name] = sizes.at(name);
  fixed.ranges.clear();
  fixed.requirements.clear();
  for (InputSpec& input : fixed.inputs) input = input.at(sizes);
  for (OutputSpec& output : fixed.outputs) output = output.at(sizes);
  // `checks` stay as they are: they say how the nodes encode the check state.
  const Fixer fix{sizes};
  for (Node& node : fixed.nodes) {
    fix(node.type.shape);
    std::visit(fix, node.attributes);
    if (node.op != Op::Size) continue;
    Tensor number(node.type.fixed());
    number.set_bits(0, node.get<SizeAttributes>().size.fixed());
    node.op = Op::Constant;
    node.attributes = std::move(number);
  }
  return fixed;
}

}  // namespace detc
