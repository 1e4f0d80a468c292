#include "opt/rewrite/integer_bounds.h"

#include <algorithm>
#include <cmath>

#include "frontend/ir/checks.h"
#include "tensor/element.h"

namespace detc {
namespace {

/// Larger constants are not read.
constexpr int64_t kMostElementsRead = 1 << 16;

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

std::optional<Size> places_counted(const Graph& graph, const Node& node) {
  return places_counted(node,
                        (node.operands.empty() ? node : graph.nodes[node.operands[0]]).type.shape);
}

ValueRange bounds_of_constant(const Tensor& tensor) {
  const auto& [dtype, shape] = tensor.type();
  const int64_t count = product(shape);
  if (count == 0 || count > kMostElementsRead) return range_of(dtype);
  ValueRange bounds{range_of(dtype).high, range_of(dtype).low};
  for (int64_t i = 0; i < count; ++i) {
    const long double value = value_at(tensor, i);
    bounds = hull(bounds, {value, value + 1});
  }
  return bounds;
}

/// As if nothing wrapped.
ValueRange exact_bounds(const Graph& graph, const Node& node,
                        const std::vector<ValueRange>& known) {
  const auto operand = [&](size_t i) { return known[node.operands[i]]; };
  const ValueRange any = range_of(node.type.dtype);
  if (const std::optional<Size> places = places_counted(graph, node)) {
    return {0, static_cast<long double>(places->high())};
  }
  switch (node.op) {
    case Op::Input: {
      const auto check = check_of(graph.inputs[node.get<InputAttributes>().index]);
      return check ? ValueRange{check->low, check->high} : any;
    }
    case Op::Constant: return bounds_of_constant(node.get<Tensor>());
    case Op::Size: {
      const Size& size = node.get<SizeAttributes>().size;
      const ValueRange range{static_cast<long double>(size.low()), size.high() + 1.0L};
      return range.low > -0x1p62L && range.high < 0x1p62L ? range : any;
    }
    case Op::Convert: return is_float(graph.nodes[node.operands[0]].type.dtype) ? any : operand(0);
    case Op::Add: return {operand(0).low + operand(1).low, operand(0).high - 1 + operand(1).high};
    case Op::Sub: return {operand(0).low - (operand(1).high - 1), operand(0).high - operand(1).low};
    case Op::Minimum:
      return {std::min(operand(0).low, operand(1).low), std::min(operand(0).high, operand(1).high)};
    case Op::Maximum:
      return {std::max(operand(0).low, operand(1).low), std::max(operand(0).high, operand(1).high)};
    default: break;
  }
  const std::span<const NodeId> sources = sources_of(node);
  if (sources.empty()) return any;
  ValueRange bounds = known[sources[0]];
  for (const NodeId source : sources) bounds = hull(bounds, known[source]);
  return bounds;
}

/// Sizes stay far from overflow.
std::optional<Size> as_size(long double number) {
  return std::fabs(number) < 0x1p60L ? std::optional<Size>(int64_t(number)) : std::nullopt;
}

using End = std::optional<Size>;

End sum(const End& a, const End& b) { return a && b ? End(*a + *b) : std::nullopt; }
End negated(const End& a) { return a ? End(-*a) : std::nullopt; }

/// An upper bound of both, if one of them is.
End above_both(const End& a, const End& b) {
  if (!a || !b) return std::nullopt;
  return surely(*a >= *b) ? a : surely(*b >= *a) ? b : std::nullopt;
}

/// The better of two upper bounds. A number is known anyway, so a formula is preferred to it.
End lesser(const End& a, const End& b) {
  if (!a || !b) return a ? a : b;
  return surely(*a <= *b) ? a : surely(*b <= *a) || a->is_fixed() ? b : a;
}

End below_both(const End& a, const End& b) { return negated(above_both(negated(a), negated(b))); }
End greater(const End& a, const End& b) { return negated(lesser(negated(a), negated(b))); }

/// As `exact_bounds`.
SizeBounds exact_size_bounds(const Graph& graph, const Node& node,
                             const std::vector<SizeBounds>& known) {
  const auto operand = [&](size_t i) -> const SizeBounds& { return known[node.operands[i]]; };
  if (const std::optional<Size> places = places_counted(graph, node)) return {0, *places - 1};
  switch (node.op) {
    case Op::Input: {
      const auto check = check_of(graph.inputs[node.get<InputAttributes>().index]);
      return check ? allowed_by(*check, graph) : SizeBounds{};
    }
    case Op::Size: return {node.get<SizeAttributes>().size, node.get<SizeAttributes>().size};
    case Op::Convert: return node.type.dtype == DType::Bool ? SizeBounds{} : operand(0);
    case Op::Add:
      return {sum(operand(0).least, operand(1).least), sum(operand(0).most, operand(1).most)};
    case Op::Sub:
      return {sum(operand(0).least, negated(operand(1).most)),
              sum(operand(0).most, negated(operand(1).least))};
    case Op::Minimum:
      return {below_both(operand(0).least, operand(1).least),
              lesser(operand(0).most, operand(1).most)};
    case Op::Maximum:
      return {greater(operand(0).least, operand(1).least),
              above_both(operand(0).most, operand(1).most)};
    default: break;
  }
  const std::span<const NodeId> sources = sources_of(node);
  if (sources.empty()) return {};
  SizeBounds bounds = known[sources[0]];
  for (const NodeId source : sources.subspan(1)) {
    bounds = {below_both(bounds.least, known[source].least),
              above_both(bounds.most, known[source].most)};
  }
  return bounds;
}

// Past 2^64 a bound is rounded, so one that reaches the dtype's end may have passed it.
bool wraps(const ValueRange& exact, DType dtype) {
  const ValueRange any = range_of(dtype);
  return exact.low < any.low || exact.high > any.high || exact.high >= 0x1p64L;
}

}  // namespace

std::vector<ValueRange> find_integer_bounds(const Graph& graph) {
  std::vector<ValueRange> known;
  known.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (is_float(node.type.dtype)) {
      known.emplace_back();
      continue;
    }
    const ValueRange exact = exact_bounds(graph, node, known);
    known.push_back(wraps(exact, node.type.dtype) ? range_of(node.type.dtype) : exact);
  }
  return known;
}

std::vector<SizeBounds> find_size_bounds(const Graph& graph,
                                         const std::vector<ValueRange>& numbers) {
  std::vector<SizeBounds> known(graph.nodes.size());
  for (size_t id = 0; id < known.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (is_float(node.type.dtype)) continue;
    SizeBounds& bounds = known[id];
    const bool has_dims = !graph.ranges.empty() || !graph.control.found.empty();
    if (has_dims && !wraps(exact_bounds(graph, node, numbers), node.type.dtype)) {
      bounds = exact_size_bounds(graph, node, known);
    }
    const auto is_usable = [](const End& end) {
      return end && !end->is_fixed() && as_size(end->low()) && as_size(end->high());
    };
    if (!is_usable(bounds.least)) bounds.least = as_size(numbers[id].low);
    if (!is_usable(bounds.most)) bounds.most = as_size(numbers[id].high - 1);
  }
  return known;
}

SizeBounds allowed_by(const CheckSpec& check, const Graph& graph) {
  if (!check.formulas) return {as_size(check.low), as_size(check.high - 1)};
  const DimChoices dims{graph.dims, all_ranges(graph)};
  return {Size::of(check.formulas->low, dims), Size::of(check.formulas->high, dims) - 1};
}

}  // namespace detc
