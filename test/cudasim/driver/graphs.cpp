#include "driver/context.h"

// Graphs of kernel nodes, built by hand or captured from streams.
namespace cudasim {
namespace {

Graph* create_graph(Context& context) { return context.graphs.add({++context.graphs_created}); }

void destroy_graph(Context& context, Graph* graph) {
  for (GraphNode* node : context.graphs.get(graph).nodes) context.nodes.remove(node);
  context.graphs.remove(graph);
}

/// Cuts the graph into chains, each of which gets a queue. A node continues any chain whose end
/// comes before it, so that a graph which forks and joins again and again needs few.
GraphExecutable instantiate(Context& context, const Graph& graph) {
  GraphExecutable executable;
  std::vector<size_t> queues;
  Clock lengths;
  std::vector<Clock> clocks(graph.nodes.size());  // By chain, not by queue.
  for (const GraphNode* node : graph.nodes) {
    Clock& clock = clocks[node->index];
    for (const size_t earlier : node->dependencies) clock.join(clocks[earlier]);
    size_t chain = 0;
    while (chain < queues.size() && clock[chain] < lengths[chain]) ++chain;
    if (chain == queues.size()) {
      queues.push_back(context.timeline.add_queue());
      lengths.counts.push_back(0);
    }
    clock.counts.resize(queues.size());
    clock.counts[chain] = ++lengths.counts[chain];
    executable.queues.push_back(queues[chain]);
    executable.nodes.push_back(*node);
  }
  return executable;
}

/// Whether every node of the stream's capture comes before the stream's position in it.
bool is_joined(const CapturePoint& point) {
  std::vector<bool> reached(point.graph->nodes.size());
  for (const size_t node : point.dependencies) reached[node] = true;
  for (size_t node = reached.size(); node-- > 0;) {
    if (!reached[node]) return false;
    for (const size_t earlier : point.graph->nodes[node]->dependencies) reached[earlier] = true;
  }
  return true;
}

/// The executable graph's own copy of a node.
GraphNode& instance_of(Context& context, GraphExecutable* executable, GraphNode* handle) {
  std::vector<GraphNode>& nodes = context.executables.get(executable).nodes;
  const GraphNode& node = context.nodes.get(handle);
  if (node.index >= nodes.size() || nodes[node.index].graph != node.graph) {
    fail(Result::InvalidValue, {"the executable graph was not made from this node"});
  }
  return nodes[node.index];
}

}  // namespace

GraphNode* add_node(Context& context, Graph& graph, std::vector<size_t> dependencies,
                    std::shared_ptr<const Launch> launch) {
  return graph.nodes.emplace_back(context.nodes.add(
      {graph.nodes.size(), std::move(dependencies), std::move(launch), graph.id}));
}

CUDASIM_API cuGraphCreate(Graph** graph, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    if (flags != 0) fail(Result::InvalidValue, {"the flags must be 0"});
    output(graph) = create_graph(context);
  });
}

CUDASIM_API cuGraphDestroy(Graph* graph) {
  return in_context(__func__, [&](Context& context) { destroy_graph(context, graph); });
}

CUDASIM_API cuGraphAddKernelNode_v2(GraphNode** node, Graph* handle, GraphNode* const* dependencies,
                                    size_t count, const LaunchParameters* parameters) {
  return in_context(__func__, [&](Context& context) {
    Graph& graph = context.graphs.get(handle);
    std::vector<size_t> indices;
    for (size_t i = 0; i < count; ++i) {
      const GraphNode& earlier = context.nodes.get((&output(dependencies))[i]);
      if (earlier.graph != graph.id || std::count(indices.begin(), indices.end(), earlier.index)) {
        fail(Result::InvalidValue, {"dependency ", i, " is a duplicate, or of another graph"});
      }
      indices.push_back(earlier.index);
    }
    GraphNode*& added = output(node);
    added = add_node(context, graph, indices, prepare_launch(context, output(parameters)));
  });
}

CUDASIM_API cuGraphInstantiateWithFlags(GraphExecutable** executable, Graph* graph,
                                        unsigned long long flags) {
  return in_context(__func__, [&](Context& context) {
    if (flags != 0) fail(Result::NotSupported, {"flags are not supported"});
    output(executable) = context.executables.add(instantiate(context, context.graphs.get(graph)));
  });
}

CUDASIM_API cuGraphExecDestroy(GraphExecutable* executable) {
  return in_context(__func__, [&](Context& context) { context.executables.remove(executable); });
}

CUDASIM_API cuGraphExecKernelNodeSetParams_v2(GraphExecutable* executable, GraphNode* handle,
                                              const LaunchParameters* parameters) {
  return in_context(__func__, [&](Context& context) {
    GraphNode& node = instance_of(context, executable, handle);
    node.launch = prepare_launch(context, output(parameters));
  });
}

CUDASIM_API cuGraphNodeSetEnabled(GraphExecutable* executable, GraphNode* handle,
                                  unsigned enabled) {
  return in_context(__func__, [&](Context& context) {
    instance_of(context, executable, handle).enabled = enabled != 0;
  });
}

CUDASIM_API cuGraphLaunch(GraphExecutable* handle, Stream* stream) {
  return in_context(__func__, [&](Context& context) {
    GraphExecutable& executable = context.executables.get(handle);
    Clock& tail = context.tail(context.stream(stream));
    tail.join(executable.last_launch);
    std::vector<Clock> clocks(executable.nodes.size(), tail);
    for (const GraphNode& node : executable.nodes) {
      Clock& clock = clocks[node.index];
      for (const size_t earlier : node.dependencies) clock.join(clocks[earlier]);
      if (!node.enabled) continue;
      context.timeline.submit(executable.queues[node.index], clock,
                              context.launch_task(node.launch, text({"graph node ", node.index})));
      tail.join(clock);
    }
    executable.last_launch = tail;
  });
}

CUDASIM_API cuStreamIsCapturing(Stream* stream, int* status) {
  return in_context(__func__, [&](Context& context) {
    output(status) = context.stream(stream).capture.graph != nullptr ? 1 : 0;
  });
}

CUDASIM_API cuStreamBeginCapture_v2(Stream* handle, int /*mode*/) {
  return in_context(__func__, [&](Context& context) {
    Stream& stream = context.stream(handle);
    if (&stream == &context.default_stream) {
      fail(Result::CaptureUnsupported, {"the default stream cannot be captured"});
    }
    if (stream.capture.graph != nullptr) fail(Result::IllegalState, {"it is already capturing"});
    stream.capture = {create_graph(context)};
    stream.began_capture = true;
  });
}

CUDASIM_API cuStreamEndCapture(Stream* handle, Graph** result) {
  return in_context(__func__, [&](Context& context) {
    Stream& stream = context.stream(handle);
    output(result) = nullptr;
    if (!stream.began_capture) fail(Result::IllegalState, {"no capture began in this stream"});
    Graph* graph = stream.capture.graph;
    const bool joined = is_joined(stream.capture);
    stream.began_capture = false;
    for (const auto& [other, owner] : context.streams) {
      if (other->capture.graph == graph) other->capture = {};
    }
    for (const auto& [event, owner] : context.events) {
      if (event->capture.graph == graph) *event = {.timed = event->timed};
    }
    if (!joined) {
      destroy_graph(context, graph);
      fail(Result::CaptureUnjoined, {"a stream of the capture was not joined to this one"});
    }
    *result = graph;
  });
}

}  // namespace cudasim
