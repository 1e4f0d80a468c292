#include "opt/passes/lower_checks.h"

#include <set>
#include <tuple>

#include "frontend/ir/axes.h"
#include "frontend/ir/checks.h"
#include "opt/rewrite/integer_bounds.h"
#include "opt/rewrite/ramps.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/sizes.h"
#include "support/text.h"

namespace detc {
namespace {

/// For a check with formulas: see `CheckSpec`.
Value distances_outside(Value x, const SizeBounds& allowed) {
  Builder& builder = x.builder();
  const Value wide = convert(x, DType::I64);
  const auto compared = [&](Op op, const Size& end) {
    return elementwise(op, {wide, filled_with(builder, wide.type(), end)});
  };
  // The largest unsigned values have become negative.
  const Size least = is_signed(x.dtype()) ? *allowed.least : max(*allowed.least, 0);
  const Value inside =
      elementwise(Op::And, {compared(Op::Ge, least), compared(Op::Le, *allowed.most)});
  const auto number = [&](uint64_t bits) { return builder.splat({DType::U64, x.shape()}, bits); };
  const Value shifted = elementwise(Op::Xor, {convert(x, DType::U64), number(uint64_t{1} << 63)});
  return elementwise(Op::Select,
                     {inside, number(0), elementwise(Op::Maximum, {shifted, number(1)})});
}

/// `u64[1]`. Elements that `where` leaves out have the distance 0, and so has an empty tensor.
Value largest_distance(Value x, std::optional<Value> where, const CheckSpec& check,
                       const Graph& graph) {
  Builder& builder = x.builder();
  const ValueType type{DType::U64, x.shape()};
  Value distances = check.formulas
                        ? distances_outside(x, allowed_by(check, graph))
                        : elementwise(Op::Add, {convert(x, DType::U64),
                                                builder.splat(type, check.distance_of(0))});
  if (where) distances = elementwise(Op::Select, {*where, distances, builder.splat(type, 0)});
  const Value all = reshape(distances, {type.elements()});
  return type.elements() == 1 ? all : reshape(reduce(all, {0}, Combine::Max), {1});
}

/// Whether integers within both kinds of bounds pass the check at all sizes.
bool always_pass(const ValueRange& numbers, const SizeBounds& sizes, const CheckSpec& check,
                 const Graph& graph) {
  if (!check.formulas) return numbers.low >= check.low && numbers.high <= check.high;
  const auto [least, most] = allowed_by(check, graph);
  return (numbers.low >= least->high() || (sizes.least && surely(*sizes.least >= *least))) &&
         (numbers.high - 1 <= most->low() || (sizes.most && surely(*sizes.most <= *most)));
}

/// The graph without the checks that cannot fail, or that repeat an earlier one.
Graph without_needless_checks(Graph graph) {
  const std::vector<ValueRange> numbers = find_integer_bounds(graph);
  const std::vector<SizeBounds> sizes = find_size_bounds(graph, numbers);
  const std::vector<bool> live = live_nodes(graph);
  std::set<std::tuple<std::vector<NodeId>, long double, long double, std::string>> seen;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    Node& node = graph.nodes[id];
    if (node.op != Op::Check || !live[id]) continue;
    const CheckSpec& check = node.get<CheckSpec>();
    const NodeId x = node.operands[0];
    const std::string formulas =
        check.formulas ? cat(check.formulas->low, ';', check.formulas->high) : "";
    if (!always_pass(numbers[x], sizes[x], check, graph) &&
        seen.emplace(node.operands, check.low, check.high, formulas).second) {
      continue;
    }
    node = {Op::Reshape, node.type, {x}, {}, node.names};
  }
  return graph;
}

class CheckRecorder {
 public:
  explicit CheckRecorder(const Graph& source) : source_(source) {}

  std::optional<Value> replace(Value value) {
    if (value.op() != Op::Check) return std::nullopt;
    const bool conditional = value.node().operands.size() > 1;
    const std::optional<Value> where = conditional ? std::optional(value[1]) : std::nullopt;
    const CheckSpec& check = value.get<CheckSpec>();
    const auto [least, most] = allowed_by(check, source_);
    const std::optional<Ramp>& ramp = ramps_(value[0]);
    if (!ramp || !least || !most || maybe(ramp->least(value.shape()) < *least)) {
      record(value[0], where, check);
    } else if (const Size top = ramp->most(value.shape()); maybe(top > *most)) {
      where ? record(value[0], where, check) : record_top(value, top);
    }
    return value[0];
  }

  /// The inputs' checks come first, since a bad input may make later ones fail too.
  void finish(Builder& builder, const std::vector<Value>& inputs) {
    builder.set_names({});
    const auto of_nodes = static_cast<std::ptrdiff_t>(checks_.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto check = check_of(source_.inputs[i])) record(inputs[i], {}, *check);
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
  /// Only the largest element of a ramp can fail, and that takes no reduction to find.
  void record_top(Value value, const Size& top) {
    Builder& builder = value.builder();
    const Size filled = (value.type().elements() > 0).indicator();
    record(filled_with(builder, {value.dtype(), {}}, top),
           filled_with(builder, {DType::Bool, {}}, filled), value.get<CheckSpec>());
  }

  void record(Value x, std::optional<Value> where, const CheckSpec& check) {
    checks_.push_back(check);
    distances_.push_back(largest_distance(x, where, check, source_));
  }

  const Graph& source_;
  Ramps ramps_;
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
  CheckRecorder recorder(graph);
  Graph result = rewrite(
      without_needless_checks(graph), [&](Value value) { return recorder.replace(value); },
      [&](Builder& builder, const std::vector<Value>& inputs) {
        recorder.finish(builder, inputs);
      });
  result.checks = std::move(recorder).checks();
  return result;
}

}  // namespace detc
