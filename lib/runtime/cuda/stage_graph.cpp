#include "runtime/cuda/stage_graph.h"

#include <algorithm>

namespace detc::cuda {
namespace {

constexpr const char* kBuilding = "build a CUDA graph";
constexpr const char* kUpdating = "update a CUDA graph";

}  // namespace

StageGraph::StageGraph(const Gpu& gpu, const runtime::ArgumentTable& arguments, Launcher& launcher,
                       const GraphLayout& layout)
    : arguments_(arguments), launcher_(launcher), is_whole_plan_(layout.is_whole_plan) {
  CUgraph_st* graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), kBuilding);
  graph_ = {gpu, graph};
  std::vector<CUgraphNode_st*> tails;
  for (const size_t stage : layout.stages) add_place(stage, tails);
  CUgraphExec_st* executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), kBuilding);
  executable_ = {gpu, executable};
}

void StageGraph::add_place(size_t stage, std::vector<CUgraphNode_st*>& tails) {
  const auto [first, last, in_loop] = arguments_.outline().stages()[stage];
  const size_t first_node = nodes_.size();
  places_.push_back({stage, first_node, slots_.size()});
  std::vector<CUgraphNode_st*> last_on_stream(arguments_.plan().streams);
  for (size_t index = first; index < last; ++index) {
    const Launch& launch = arguments_.plan().launches[index];
    CUgraphNode_st*& previous = last_on_stream[launch.stream];
    std::vector<CUgraphNode_st*> before;
    if (previous != nullptr) before.push_back(previous);
    for (const int64_t wait : launch.waits) {
      // The driver refuses a dependency that is listed twice.
      CUgraphNode_st* awaited = nodes_[first_node + (wait - first)].handle;
      if (std::ranges::count(before, awaited) == 0) before.push_back(awaited);
    }
    if (before.empty()) before = tails;
    void* const* slots = arguments_.slots().data() + arguments_.start(index);
    check(driver().cuGraphAddKernelNode(&previous, graph_.get(), before.data(), before.size(),
                                        &launcher_.describe(index, launch.tasks, slots)),
          kBuilding);
    nodes_.push_back({previous});
    tasks_.push_back(launch.tasks);
    slots_.insert(slots_.end(), slots, arguments_.slots().data() + arguments_.start(index + 1));
  }
  std::erase(last_on_stream, nullptr);
  tails = std::move(last_on_stream);
}

bool StageGraph::add(size_t stage) {
  const auto place = std::find_if(places_.begin() + ptrdiff_t(batch_.end), places_.end(),
                                  [&](const Place& other) { return other.stage == stage; });
  if (place == places_.end()) return false;
  place->batch = batch_.number;
  batch_.end = place - places_.begin() + 1;
  batch_.nodes += arguments_.outline().stages()[stage].size();
  const uint64_t changes = arguments_.changes(stage);
  if (std::exchange(place->changes_seen, changes) != changes) keep_arguments(*place);
  return true;
}

void StageGraph::keep_arguments(Place& place) {
  const auto [first, last, in_loop] = arguments_.outline().stages()[place.stage];
  void** kept = slots_.data() + place.first_slot;
  for (size_t index = first, node = place.first_node; index < last; ++index, ++node) {
    const size_t start = arguments_.start(index);
    const auto slots = arguments_.slots().subspan(start, arguments_.start(index + 1) - start);
    const int64_t tasks = arguments_.tasks()[index];
    if (tasks != tasks_[node] || !std::equal(slots.begin(), slots.end(), kept)) {
      tasks_[node] = tasks;
      std::ranges::copy(slots, kept);
      nodes_[node].is_stale = place.has_stale_nodes = true;
      ++batch_.changed_nodes;
    }
    kept += slots.size();
  }
}

// A disabled node still takes its turn. And an update costs the host about as much as a launch,
// which matters where the GPU is idle meanwhile, as it is after a Measure.
bool StageGraph::pays_to_replay(const Batch& batch) const {
  return 2 * batch.nodes >= nodes_.size() &&
         (is_whole_plan_ || 2 * batch.changed_nodes <= batch.nodes);
}

void StageGraph::launch(CUstream_st* stream) {
  const Batch batch = std::exchange(batch_, {.number = batch_.number + 1});
  if (pays_to_replay(batch)) {
    for (Place& place : places_) update_nodes(place, place.batch == batch.number);
    return check(driver().cuGraphLaunch(executable_.get(), stream), "launch a CUDA graph");
  }
  for (const Place& place : std::span(places_).first(batch.end)) {
    if (place.batch != batch.number) continue;
    launcher_.launch_stage(
        place.stage, {tasks_.data() + place.first_node, slots_.data() + place.first_slot}, stream);
  }
}

// A grid cannot be empty, so a node without tasks is disabled, and then only passes on its
// dependencies.
void StageGraph::update_nodes(Place& place, bool is_used) {
  if (is_used == place.is_enabled && !place.has_stale_nodes) return;
  place.has_stale_nodes = true;  // Should the driver fail on the way.
  const auto [first, last, in_loop] = arguments_.outline().stages()[place.stage];
  for (size_t index = first, at = place.first_node; index < last; ++index, ++at) {
    Node& node = nodes_[at];
    const bool is_needed = is_used && tasks_[at] > 0;
    if (is_needed && node.is_stale) {
      const size_t slot = place.first_slot + arguments_.start(index) - arguments_.start(first);
      check(driver().cuGraphExecKernelNodeSetParams(
                executable_.get(), node.handle,
                &launcher_.describe(index, tasks_[at], slots_.data() + slot)),
            kUpdating);
      node.is_stale = false;
    }
    if (is_needed != node.is_enabled) {
      check(driver().cuGraphNodeSetEnabled(executable_.get(), node.handle, is_needed ? 1 : 0),
            kUpdating);
      node.is_enabled = is_needed;
    }
  }
  place.is_enabled = is_used;
  place.has_stale_nodes = false;
}

}  // namespace detc::cuda
