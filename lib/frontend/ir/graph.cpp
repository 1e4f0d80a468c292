#include "frontend/ir/graph.h"

#include <algorithm>

#include "frontend/ir/nest.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc {
namespace {

template <class Entries>
std::string field(std::string_view key, const Entries& entries) {
  return cat(' ', key, "=[", join(entries, ","), ']');
}

std::string describe(std::monostate) { return {}; }
std::string describe(const InputAttributes& a) { return cat(" index=", a.index); }
std::string describe(const SizeAttributes& a) { return cat(' ', a.size); }
std::string describe(const MeasureAttributes& a) { return cat(' ', Formula::spell(a.dim)); }
std::string describe(const ExitAttributes& a) { return cat(" of @", a.region); }
std::string describe(const AxisAttributes& a) { return cat(" axis=", a.axis); }
std::string describe(const AxesAttributes& a) { return field("axes", a.axes); }
std::string describe(const ScanAttributes& a) { return cat(' ', a.combine, " axis=", a.axis); }

std::string describe(const DotAttributes& a) {
  return a.profile == Profile::Portable ? "" : cat(' ', a.profile);
}

std::string describe(const ByteDotAttributes& a) {
  return cat(" most=", a.most, a.block > 0 ? cat(" zero=", a.zero, " block=", a.block) : "");
}

std::string describe(const AttentionAttributes& a) {
  return cat(" scale=", format_element(bits_of(a.scale, DType::F64), DType::F64),
             a.causal ? " causal" : "", describe(DotAttributes{a.profile}), field("perm", a.perm));
}

std::string describe(const SortAttributes& a) {
  return (a.descending ? " descending" : "") +
         (a.key_bits > 0 ? cat(" key_bits=", a.key_bits) : "");
}

std::string describe(const CheckSpec& a) {
  if (a.formulas) return cat(" in [", a.formulas->low, ", ", a.formulas->high, ") for ", a.subject);
  return cat(" in [", static_cast<int64_t>(a.low), ", ", static_cast<int64_t>(a.high), ") for ",
             a.subject);
}

std::string describe(const SliceAttributes& a) {
  return field("start", a.start) + field("step", a.step);
}

std::string describe(const WindowAttributes& a) {
  return field("strides", a.strides) + field("dilation", a.dilation);
}

std::string describe(const PadAttributes& a) {
  return field("low", a.low) + field("interior", a.interior);
}

std::string describe(const Indexing& a) {
  return field("index_axes", a.index_axes) + field("indexed", a.indexed) +
         field("limits", a.limits) + field("follows", a.follows);
}

std::string describe(const ScatterAttributes& a) {
  return cat(' ', a.combine, describe(a.indexing));
}

std::string describe(const ReduceAttributes& a) {
  const std::string text = cat(' ', a.combine, field("axes", a.axes));
  if (a.combine != Combine::Moments) return text + (a.order == Order::Chain ? " chain" : "");
  return cat(text, " of ", a.counts.total, " by ", a.counts.unit,
             a.counts.partial ? " partial" : "");
}

std::string describe(const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  const int64_t count = tensor.type().elements();
  std::vector<std::string> shown;
  shown.reserve(kShown + 1);
  for (int64_t i = 0; i < std::min(count, kShown); ++i) {
    shown.push_back(format_element(tensor.bits(i), tensor.type().dtype));
  }
  if (count > kShown) shown.emplace_back("...");
  return cat(" {", join(shown), '}');
}

std::string describe(const Node& node) {
  std::string text = cat(node.type, ' ', node.op);
  if (!node.operands.empty()) text += cat("(%", join(node.operands, ", %"), ')');
  text += to_string(node.attributes);
  if (node.region != kTopLevel) text += cat(" in @", node.region);
  if (!node.names.empty()) text += "  #";
  for (const std::string& name : node.names) text += cat(' ', quote(name));
  return text;
}

/// Finds the sizes in attributes.
struct SizeFinder {
  void operator()(Shape& shape) const { std::ranges::for_each(shape, std::cref(visit)); }
  void operator()(SizeAttributes& attributes) const { visit(attributes.size); }
  void operator()(SliceAttributes& attributes) const { (*this)(attributes.start); }
  void operator()(PadAttributes& attributes) const { (*this)(attributes.low); }
  void operator()(Indexing& indexing) const { (*this)(indexing.limits); }
  void operator()(ScatterAttributes& attributes) const { (*this)(attributes.indexing); }
  void operator()(ReduceAttributes& attributes) const { visit(attributes.counts.total); }
  void operator()(auto&) const {}

  const std::function<void(Size&)>& visit;
};

}  // namespace

ValueType type_of(const InputSpec& input, const DimRanges& ranges) {
  ValueType type = input.type;
  for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
    type.shape[axis] = Size::of(input.sizes[axis], {.ranges = ranges});
  }
  return type;
}

DimRanges all_ranges(const Graph& graph) {
  DimRanges ranges = graph.ranges;
  for (const auto& [name, dim] : graph.control.found) ranges[name] = dim.range;
  return ranges;
}

void for_each_size(Node& node, const std::function<void(Size&)>& visit) {
  const SizeFinder finder{visit};
  finder(node.type.shape);
  std::visit(finder, node.attributes);
}

void for_each_size(const Node& node, const std::function<void(const Size&)>& visit) {
  for_each_size(const_cast<Node&>(node), std::function<void(Size&)>(std::cref(visit)));
}

std::set<std::string> dims_of(const Node& node) {
  std::set<std::string> names;
  for_each_size(node, [&](const Size& size) {
    for (const auto& [name, range] : size.dims()) names.insert(name);
  });
  if (node.op == Op::Check && node.get<CheckSpec>().formulas) {
    const auto& [low, high] = *node.get<CheckSpec>().formulas;
    for (const Formula* end : {&low, &high}) {
      for (std::string& name : end->names()) names.insert(std::move(name));
    }
  }
  return names;
}

std::vector<bool> live_nodes(const Graph& graph) {
  if (!graph.control.empty()) return Nest(graph).live_nodes();
  std::vector<bool> live(graph.nodes.size());
  for (NodeId result : graph.results) live[result] = true;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (NodeId operand : graph.nodes[id].operands) live[operand] = true;
  }
  return live;
}

std::string to_string(const Attributes& attributes) {
  return std::visit([](const auto& held) { return describe(held); }, attributes);
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const auto& [name, range] : graph.ranges) {
    text += cat("dim ", Formula::spell(name), " = ", range.low, "..", range.high, '\n');
  }
  for (const Requirement& each : graph.requirements) text += cat("require ", each.holds, '\n');
  text += to_string(graph.control);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    text += cat('%', id, " = ", describe(graph.nodes[id]), '\n');
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const OutputSpec& output = graph.outputs[i];
    text += cat("output ", quote(output.name), " = %", graph.results[i]);
    text += output.alias ? cat(" alias ", quote(*output.alias), '\n') : "\n";
  }
  return text;
}

}  // namespace detc
