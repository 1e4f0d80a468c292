#include "opt/fusion/verify_program.h"

#include "opt/kernel/verify_kernel.h"
#include "support/text.h"

namespace detc {
namespace {

constexpr int kNone = -1;

bool has_node(const Graph& graph, NodeId id) { return id >= 0 && id < std::ssize(graph.nodes); }
bool is_given(const Node& node) { return node.op == Op::Input || node.op == Op::Constant; }

bool holds(const Node& node, DType dtype, const Size& elements) {
  return node.type.dtype == dtype && node.type.elements() == elements;
}

std::string verify_kernels(const Program& program) {
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const Kernel& kernel = program.kernels[i];
    if (const std::string problem = verify(kernel); !problem.empty()) {
      return cat("kernel ", i, ": ", problem);
    }
    for (const Parameter& parameter : kernel.parameters) {
      if (!has_node(program.graph, parameter.node) ||
          !holds(program.graph.nodes[parameter.node], parameter.dtype, parameter.elements)) {
        return cat("kernel ", i, ": a parameter is a node, with its dtype and size");
      }
    }
  }
  return {};
}

// A result may have another shape than its output: an update stands for the reshape of it.
std::string verify_results(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<bool> written(graph.nodes.size()), taken(graph.nodes.size());
  for (const Kernel& kernel : program.kernels) {
    for (const Parameter& parameter : kernel.parameters) {
      if (parameter.writes) written[parameter.node] = true;
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const OutputSpec& output = graph.outputs[i];
    const ValueType type = type_of({.type = output.type, .sizes = output.sizes}, graph.ranges);
    const NodeId result = graph.results[i];
    const auto problem = [&](const char* rule) {
      return cat("output ", quote(output.name), ": ", rule);
    };
    if (!has_node(graph, result) || graph.nodes[result].type.dtype != type.dtype ||
        !maybe(same_size(graph.nodes[result].type.elements(), type.elements())) || taken[result] ||
        program.homes.contains(result)) {
      return problem("its result has its dtype and size, and a buffer of its own");
    }
    if (!written[result] && type.elements() != 0) return problem("a kernel writes its result");
    taken[result] = true;
  }
  return {};
}

std::string verify_homes(const Program& program) {
  const Graph& graph = program.graph;
  for (const auto& [node, home] : program.homes) {
    if (!has_node(graph, node) || !has_node(graph, home) || program.homes.contains(home) ||
        graph.nodes[node].type.bytes() != graph.nodes[home].type.bytes()) {
      return cat('%', node, ": its home has a buffer of its own, of the same size");
    }
  }
  return {};
}

/// Follows what each buffer holds as the kernels run. An input is taken to share the buffer of the
/// output whose alias it is.
class Run {
 public:
  explicit Run(const Program& program) : program_(program), values_(program.graph.nodes.size()) {
    const Graph& graph = program.graph;
    std::map<int64_t, NodeId> shared;
    for (const auto& [output, input] : aliases_of(graph)) shared[input] = graph.results[output];
    buffers_.resize(values_.size());
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph.nodes[id];
      const auto output =
          node.op == Op::Input ? shared.find(node.get<InputAttributes>().index) : shared.end();
      values_[id].buffer = output != shared.end() ? output->second : program.home_of(id);
      if (is_given(node)) buffers_[values_[id].buffer].holds = id;
    }
    for (const Kernel& kernel : program.kernels) {
      for (const Parameter& parameter : kernel.parameters) {
        if (parameter.writes) ++values_[parameter.node].writers_left;
      }
    }
  }

  std::string check() && {
    for (size_t i = 0; i < program_.kernels.size(); ++i) {
      const Kernel& kernel = program_.kernels[i];
      if (!kernel.beside_previous) {
        ++launch_;
      } else if (i == 0 || !can_share(kernel) || !can_share(program_.kernels[i - 1])) {
        return cat("kernel ", i, ": only loops and reductions share a launch");
      }
      for (const bool writes : {false, true}) {
        for (const Parameter& parameter : kernel.parameters) {
          if (parameter.writes != writes) continue;
          const char* rule = writes ? write(kernel, parameter.node) : read(parameter.node);
          if (rule != nullptr) return cat("kernel ", i, ": %", parameter.node, ": ", rule);
        }
      }
    }
    return {};
  }

 private:
  struct Stored {
    NodeId buffer = kNone;
    int writers_left = 0;
  };
  struct Contents {
    NodeId holds = kNone;
    /// The last launches that did so.
    int read_in = kNone, written_in = kNone;
  };

  static bool can_share(const Kernel& kernel) {
    return kernel.hero == Hero::Loop || kernel.hero == Hero::Reduction;
  }

  const char* read(NodeId id) {
    Contents& buffer = buffers_[values_[id].buffer];
    if (values_[id].writers_left > 0 || buffer.holds == kNone) {
      return "what is read is an input, a constant, or written earlier";
    }
    if (buffer.holds != id) return "what is read has not been overwritten";
    if (buffer.written_in == launch_) return "no launch reads a buffer that it writes";
    buffer.read_in = launch_;
    return nullptr;
  }

  const char* write(const Kernel& kernel, NodeId id) {
    Contents& buffer = buffers_[values_[id].buffer];
    if (is_given(program_.graph.nodes[id])) return "inputs and constants are not written";
    if (kernel.in_place && buffer.written_in == kNone) {
      return "a kernel that works in place finds its operand there";
    }
    --values_[id].writers_left;
    // Where the buffer is shared, the copy of an input does not run.
    if (!kernel.alias_copy) {
      if (buffer.read_in == launch_) return "no launch reads a buffer that it writes";
      if (buffer.written_in == launch_ && buffer.holds != id) {
        return "no launch writes two values to one buffer";
      }
      buffer.holds = id;
    }
    buffer.written_in = launch_;
    return nullptr;
  }

  const Program& program_;
  /// Both by node.
  std::vector<Stored> values_;
  std::vector<Contents> buffers_;
  int launch_ = 0;
};

std::string verify_order(const Program& program) { return Run(program).check(); }

}  // namespace

std::string verify(const Program& program) {
  for (const auto part : {verify_kernels, verify_homes, verify_results, verify_order}) {
    if (std::string problem = part(program); !problem.empty()) return problem;
  }
  return {};
}

}  // namespace detc
