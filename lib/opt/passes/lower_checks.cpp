#include "opt/passes/lower_checks.h"

#include <set>
#include <tuple>

#include "frontend/ir/axes.h"
#include "frontend/ir/checks.h"
#include "opt/rewrite/integer_bounds.h"
#include "opt/rewrite/rewrite.h"

namespace detc {
namespace {

/// `u64[1]`. Elements that `where` leaves out count as `low`.
Value largest_distance(Value x, std::optional<Value> where, const CheckSpec& check) {
  Builder& builder = x.builder();
  const TensorType type{DType::U64, x.shape()};
  Value distances =
      elementwise(Op::Add, {convert(x, DType::U64), builder.splat(type, check.distance_of(0))});
  if (where) distances = elementwise(Op::Select, {*where, distances, builder.splat(type, 0)});
  const Value all = reshape(distances, {type.elements()});
  return type.elements() == 1 ? all : reshape(reduce(all, {0}, Combine::Max), {1});
}

/// The graph without the checks that cannot fail, or that repeat an earlier one.
Graph without_needless_checks(Graph graph) {
  const std::vector<ValueRange> bounds = find_integer_bounds(graph);
  const std::vector<bool> live = live_nodes(graph);
  std::set<std::tuple<std::vector<NodeId>, long double, long double>> seen;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    Node& node = graph.nodes[id];
    if (node.op != Op::Check || !live[id]) continue;
    const CheckSpec& check = node.get<CheckSpec>();
    const ValueRange& known = bounds[node.operands[0]];
    const bool may_fail = known.low < check.low || known.high > check.high;
    if (may_fail && seen.emplace(node.operands, check.low, check.high).second) continue;
    node = {Op::Reshape, node.type, {node.operands[0]}, {}, node.names};
  }
  return graph;
}

class CheckRecorder {
 public:
  std::optional<Value> replace(Value value) {
    if (value.op() != Op::Check) return std::nullopt;
    const bool conditional = value.node().operands.size() > 1;
    record(value[0], conditional ? std::optional(value[1]) : std::nullopt, value.get<CheckSpec>());
    return value[0];
  }

  /// The inputs' checks come first, since a bad input may make later ones fail too.
  void finish(Builder& builder, const std::vector<Value>& inputs, const Graph& source) {
    builder.set_names({});
    const auto of_nodes = static_cast<std::ptrdiff_t>(checks_.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto check = check_of(source.inputs[i])) record(inputs[i], {}, *check);
    }
    if (checks_.empty()) return;
    std::ranges::rotate(checks_, checks_.begin() + of_nodes);
    std::ranges::rotate(distances_, distances_.begin() + of_nodes);
    const Value state = builder.input({kCheckState, {DType::U64, {std::ssize(checks_)}}});
    builder.output(kCheckState, elementwise(Op::Maximum, {state, concat(distances_, 0)}),
                   kCheckState);
  }

  std::vector<CheckSpec> checks() && { return std::move(checks_); }

 private:
  void record(Value x, std::optional<Value> where, const CheckSpec& check) {
    checks_.push_back(check);
    distances_.push_back(largest_distance(x, where, check));
  }

  std::vector<CheckSpec> checks_;
  std::vector<Value> distances_;
};

}  // namespace

Graph lower_checks(const Graph& graph) {
  const bool has_checks = std::ranges::count(graph.nodes, Op::Check, &Node::op) > 0 ||
                          std::ranges::any_of(graph.inputs, [](const InputSpec& input) {
                            return check_of(input).has_value();
                          });
  if (!has_checks || !graph.checks.empty()) return graph;
  CheckRecorder recorder;
  Graph result = rewrite(
      without_needless_checks(graph), [&](Value value) { return recorder.replace(value); },
      [&](Builder& builder, const std::vector<Value>& inputs) {
        recorder.finish(builder, inputs, graph);
      });
  result.checks = std::move(recorder).checks();
  return result;
}

}  // namespace detc
