#include "backend/launch/codegen.h"

#include <algorithm>
#include <utility>

#include "backend/emit/analysis.h"
#include "backend/launch/copies.h"
#include "opt/plan/memory.h"
#include "opt/plan/streams.h"
#include "support/error.h"
#include "target/extensions.h"

namespace detc {
namespace {

bool is_check_state(const Graph& graph, NodeId id) {
  if (graph.checks.empty()) return false;
  const Node& node = graph.nodes[id];
  if (node.op != Op::Input) return id == graph.results.back();
  return node.get<InputAttributes>().index == std::ssize(graph.inputs) - 1;
}

/// No tensor has more elements.
constexpr int64_t kMostCpuTasks = int64_t{1} << 40;

/// Gives each stored node a buffer of the plan, when it is first asked for.
class BufferTable {
 public:
  BufferTable(Plan& plan, const Graph& graph, const std::map<NodeId, int64_t>& constant_offsets)
      : plan_(plan), graph_(graph), constant_offsets_(constant_offsets) {
    for (size_t i = 0; i < graph.results.size(); ++i) outputs_[graph.results[i]] = int64_t(i);
  }

  int64_t add(const Buffer& buffer) {
    plan_.buffers.push_back(buffer);
    return int64_t(plan_.buffers.size()) - 1;
  }

  int64_t of(NodeId id) {
    if (is_check_state(graph_, id)) id = graph_.results.back();
    if (const auto known = buffers_.find(id); known != buffers_.end()) return known->second;
    const Node& node = graph_.nodes[id];
    // Either bound may be the closer one, and a caller's tensors are held to the second.
    Buffer buffer{.bytes = std::min(node.type.bytes().high(), node.type.high().bytes())};
    if (is_check_state(graph_, id)) {
      buffer.space = Space::Checks;
    } else if (node.op == Op::Input) {
      buffer.space = Space::Input;
      buffer.index = node.get<InputAttributes>().index;
    } else if (node.op == Op::Constant) {
      buffer.space = Space::Constant;
      buffer.offset = constant_offsets_.at(id);
    } else if (outputs_.contains(id)) {
      buffer.space = Space::Output;
      buffer.index = outputs_[id];
    }
    return buffers_[id] = add(buffer);
  }

 private:
  Plan& plan_;
  const Graph& graph_;
  const std::map<NodeId, int64_t>& constant_offsets_;
  std::map<NodeId, int64_t> outputs_, buffers_;
};

}  // namespace

CodeGenerator::Compiled CodeGenerator::compile(const LaunchGroup& group) {
  const Copies copies = schedule_copies(group, target_);
  const LaunchGroup::Scheduled& schedule = copies.plain;
  std::vector<bool> writes;
  writes.reserve(group.parameters().size() + 1);
  for (const Parameter& parameter : group.parameters()) writes.push_back(parameter.writes);
  if (schedule.workspace_bytes > 0) writes.push_back(true);
  // They count once, for the first launch that runs at the largest sizes.
  int64_t flops = 0;
  for (const Kernel& kernel : group.kernels()) flops += count_flops(kernel);

  Compiled compiled{{}, schedule.workspace_bytes};
  for (size_t i = 0; i < schedule.launchers.size(); ++i) {
    const LaunchGroup::Launcher& step = schedule.launchers[i];
    const int64_t limit = target_.is_gpu() ? target_.gpu().most_blocks : kMostCpuTasks;
    // The bound of a long formula may lie far above its values, so it alone is no cause to refuse.
    // The runtime holds each run to `most_tasks`.
    const int64_t most_tasks = std::clamp<int64_t>(step.tasks.high(), 1, limit);
    const int64_t needed = at_largest_sizes(step.tasks);
    if (target_.is_gpu() && needed > limit) {
      fail("the kernel of ", group.names().empty() ? "an output" : quote(group.names().back()),
           " is too large for a GPU: it needs ", needed, " blocks");
    }
    Launch launch{
        .kernel = cat(step.name.empty() ? schedule.name : step.name, '_', functions_++),
        .index_bits = std::ranges::all_of(group.kernels(), indexes_with_32_bits) ? 32 : 64,
        .tasks = most_tasks,
        .threads = step.threads,
        .flops = needed > 0 ? std::exchange(flops, 0) : 0,
        .sizes = group.dims()};
    if (step.tasks != most_tasks) launch.task_formula = step.tasks.formula();
    module_.define({launch.kernel, writes, step.threads, step.resident_blocks, launch.sizes},
                   [&](const Entry& entry) { launch.scratch_bytes = step.emit(entry); });
    if (!copies.extended.empty()) {
      launch.extension = extension_of(target_.name);
      module_.define({.name = extended_kernel(launch.kernel, launch.extension),
                      .writes = writes,
                      .sizes = launch.sizes,
                      .extended = true},
                     [&](const Entry& entry) {
                       launch.scratch_bytes =
                           std::max(launch.scratch_bytes, copies.extended[i].emit(entry));
                     });
    }
    DETC_ASSERT(!target_.is_gpu() || launch.scratch_bytes <= target_.gpu().block.shared_bytes);
    compiled.launches.push_back(std::move(launch));
  }
  return compiled;
}

Plan CodeGenerator::add(const Program& program, const std::map<NodeId, int64_t>& constant_offsets,
                        const std::set<int64_t>& in_place) {
  std::set<NodeId> needs_no_copy;
  for (const int64_t output : in_place) needs_no_copy.insert(program.graph.results[output]);
  if (!program.graph.checks.empty()) needs_no_copy.insert(program.graph.results.back());
  Plan plan;
  std::vector<LaunchCost> costs;
  BufferTable buffers(plan, program.graph, constant_offsets);
  for (const std::span<const Kernel> kernels : split_into_launches(program.kernels)) {
    const NodeId written = program.home_of(kernels[0].parameters[0].node);
    if (kernels[0].alias_copy && needs_no_copy.contains(written)) continue;
    const LaunchGroup group(kernels);
    const auto [entry, is_new] = compiled_.try_emplace(group.description());
    if (is_new) entry->second = compile(group);
    const Compiled& compiled = entry->second;

    std::vector<Argument> arguments;
    arguments.reserve(group.parameters().size() + 1);
    for (const Parameter& parameter : group.parameters()) {
      arguments.push_back({buffers.of(program.home_of(parameter.node)), parameter.writes});
    }
    if (compiled.workspace_bytes > 0) {
      arguments.push_back({buffers.add({.bytes = compiled.workspace_bytes}), true});
    }
    const bool candidate = std::ranges::any_of(kernels, is_stream_candidate);
    for (Launch launch : compiled.launches) {
      launch.nodes = group.names();
      launch.arguments = arguments;
      launch.alias_copy = kernels[0].alias_copy;
      costs.push_back(estimate_cost(plan, launch, candidate, target_, program.graph.ranges));
      plan.launches.push_back(std::move(launch));
    }
  }
  schedule_streams(plan, costs, streams_, aliases_of(program.graph));
  plan_memory(plan);
  return plan;
}

}  // namespace detc
