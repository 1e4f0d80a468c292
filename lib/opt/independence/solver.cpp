#include "opt/independence/solver.h"

#include <algorithm>
#include <map>
#include <set>

namespace detc::independence {
namespace {

/// The size of a found dimension, or whether and how often a region runs. Without a cause it is the
/// same for any slices and any number of them, and is then as harmless as another range.
struct Decision {
  Cause mixing, doubt;
  /// What depends on it.
  std::vector<Decision*> decisions;
  std::vector<NodeId> nodes;
};

/// Visits the nodes in order, and again whenever something that they depend on has changed. That
/// ends, since the state of a loop only ever loses what it promised, and has little to lose.
class Solver {
 public:
  Solver(const Graph& graph, const Dimension& dim)
      : graph_(graph),
        control_(graph.control),
        dim_(dim),
        flows_(graph.nodes.size()),
        regions_(control_.regions.size()) {}

  std::vector<Flow> run() && {
    const std::vector<bool> live = live_nodes(graph_);
    if (!control_.empty()) link_regions();
    for (NodeId id = 0; id < std::ssize(flows_); ++id) {
      if (!live[id]) continue;
      if (!control_.empty()) link(id);
      update(id);
      while (!stale_.empty()) update(stale_.extract(stale_.begin()).value());
    }
    return std::move(flows_);
  }

 private:
  struct Links {
    std::vector<NodeId> readers;
    std::vector<const Decision*> decisions;
    /// Of a Carried, once its Final has been reached.
    std::optional<NodeId> next;
  };

  /// For each region, the first node in it or after it.
  std::vector<NodeId> first_nodes() const {
    const auto last = static_cast<NodeId>(graph_.nodes.size() - 1);
    std::vector<NodeId> firsts(regions_.size(), last);
    for (NodeId id = last; id >= 0; --id) {
      const Node& node = graph_.nodes[id];
      RegionId region = is_exit(node.op) ? node.get<ExitAttributes>().region : node.region;
      for (; region != kTopLevel; region = control_[region].parent) firsts[region] = id;
    }
    return firsts;
  }

  void link_regions() {
    links_.resize(graph_.nodes.size());
    const std::vector<NodeId> firsts = first_nodes();
    for (RegionId id = 0; id < std::ssize(regions_); ++id) {
      const Region& region = control_[id];
      const auto depend = [&](Decision& decision, const Size& size) {
        for (const std::string& name : control_.found_in(size)) follow(decision, dims_[name]);
        if (dim_.is_in(size)) blame(decision, {}, {firsts[id], kUsesCount, id});
      };
      if (dim_.is_in(region.count)) {
        blame(regions_[id], {firsts[id], "its number of turns follows the number of slices", id},
              {});
      }
      depend(regions_[id], region.count);
      depend(regions_[id], region.condition);
      for (const DimFlow& flow : region.flows) {
        follow(dims_[flow.dim], regions_[id]);
        depend(dims_[flow.dim], flow.first);
        depend(dims_[flow.dim], flow.next);
      }
    }
  }

  void follow(Decision& decision, Decision& source) {
    source.decisions.push_back(&decision);
    blame(decision, source.mixing, source.doubt);
  }

  /// A decision keeps the first cause of each kind that reaches it.
  void blame(Decision& first, Cause mixing, Cause doubt) {
    for (std::vector<Decision*> waiting = {&first}; !waiting.empty();) {
      Decision& decision = *waiting.back();
      waiting.pop_back();
      if ((decision.mixing || !mixing) && (decision.doubt || !doubt)) continue;
      if (!decision.mixing) decision.mixing = mixing;
      if (!decision.doubt) decision.doubt = doubt;
      waiting.insert(waiting.end(), decision.decisions.begin(), decision.decisions.end());
      stale_.insert(decision.nodes.begin(), decision.nodes.end());
    }
  }

  void link(NodeId id) {
    const Node& node = graph_.nodes[id];
    const auto depend = [&](Decision& decision) {
      decision.nodes.push_back(id);
      links_[id].decisions.push_back(&decision);
    };
    for (const NodeId operand : node.operands) links_[operand].readers.push_back(id);
    for (const std::string& name : dims_of(node)) {
      if (control_.found.contains(name)) depend(dims_[name]);
    }
    if (is_exit(node.op)) depend(regions_[node.get<ExitAttributes>().region]);
    if (node.op != Op::Final) return;
    const NodeId carried = node.operands[0], next = node.operands[1];
    links_[carried].next = next;
    links_[next].readers.push_back(carried);
    stale_.insert(carried);
  }

  void update(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (control_.empty()) {
      flows_[id] = flow_of(graph_, id, flows_, dim_);
      return;
    }
    Flow flow = is_control(node.op) ? flow_of_control(id) : flow_of(graph_, id, flows_, dim_);
    for (const Decision* decision : links_[id].decisions) {
      flow.mixing = earlier(decision->mixing, flow.mixing);
      flow.doubt = earlier(decision->doubt, flow.doubt);
    }
    if (flow == flows_[id]) return;
    flows_[id] = flow;
    stale_.insert(links_[id].readers.begin(), links_[id].readers.end());
    if (node.op == Op::Measure) {
      blame(dims_[node.get<MeasureAttributes>().dim], flow.mixing, flow.doubt);
    }
  }

  static Cause earlier(Cause a, const Cause& b) {
    a.keep_first(b);
    return a;
  }

  Flow flow_of_control(NodeId id) const {
    const Node& node = graph_.nodes[id];
    Flow flow = flows_[node.operands[0]];
    switch (node.op) {
      case Op::Measure: flow.give_up_forms(); break;
      case Op::Carried:
        if (links_[id].next)
          flow = widened(widened(flows_[id], flow, id), flows_[*links_[id].next], id);
        break;
      case Op::Final: {
        const Flow& next = flows_[node.operands[1]];
        flow.mixing.keep_first(next.mixing);
        flow.doubt.keep_first(next.doubt);
        break;
      }
      case Op::Stacked:
        flow = outside(node.operands[0], node.get<ExitAttributes>().region);
        if (flow.layout) ++flow.layout->axis;
        break;
      default: {
        const RegionId then = node.get<ExitAttributes>().region;
        flow = either(outside(node.operands[0], then), outside(node.operands[1], then + 1), id);
      }
    }
    // An axis may have become a found dimension. If it had the slices, that has a cause.
    if (flow.forms.size() > 1 && !node.type.shape.back().is_fixed()) flow.give_up_forms();
    if (flow.layout && !dim_.is_in(node.type.shape[flow.layout->axis])) flow.layout.reset();
    return flow;
  }

  /// The flow of a node, without forms in sizes that change or mean nothing beyond the region.
  Flow outside(NodeId id, RegionId region) const {
    Flow flow = flows_[id];
    const auto is_inner = [&](const Size& size) { return control_.is_set_in(region, size); };
    if (std::ranges::any_of(flow.forms, [&](const IntegerForm& form) {
          return is_inner(form.stride) || is_inner(form.shift) ||
                 (form.rest && (is_inner(form.rest->low) || is_inner(form.rest->high)));
        })) {
      flow.give_up_forms();
    }
    if (flow.layout && is_inner(flow.layout->inner)) flow.doubt.keep_first({id, kCannotFollow});
    return flow;
  }

  /// One that holds for a value that has either flow. `id` is the node that chooses.
  static Flow either(Flow a, Flow b, NodeId id) {
    std::vector<IntegerForm> forms;
    for (size_t i = 0; i < a.forms.size() && a.forms.size() == b.forms.size(); ++i) {
      if (const auto form = IntegerForms::join(a.forms[i], b.forms[i])) forms.push_back(*form);
    }
    if (forms.size() == a.forms.size()) {
      a.forms = std::move(forms);
    } else {
      a.give_up_forms();
      b.give_up_forms();
    }
    a.mixing.keep_first(b.mixing);
    a.doubt.keep_first(b.doubt);
    if (!a.layout) a.layout = b.layout;
    if (b.layout && a.layout != b.layout && !a.mixing && !a.doubt) a.doubt = {id, kCannotFollow};
    return a;
  }

  /// As `either`, but forms that would change are given up, and causes are not replaced.
  static Flow widened(Flow state, Flow other, NodeId id) {
    if (either(state, other, id).forms != state.forms) {
      state.give_up_forms();
      other.give_up_forms();
    }
    Flow flow = either(state, std::move(other), id);
    if (state.mixing) flow.mixing = state.mixing;
    if (state.doubt) flow.doubt = state.doubt;
    return flow;
  }

  const Graph& graph_;
  const ControlFlow& control_;
  const Dimension& dim_;
  std::vector<Flow> flows_;
  /// Empty for a graph without control.
  std::vector<Links> links_;
  std::vector<Decision> regions_;
  std::map<std::string, Decision> dims_;
  std::set<NodeId> stale_;
};

}  // namespace

std::vector<Flow> solve_flows(const Graph& graph, const Dimension& dim) {
  return Solver(graph, dim).run();
}

}  // namespace detc::independence
