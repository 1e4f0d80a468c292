#pragma once

#include <span>
#include <vector>

#include "runtime/arguments.h"
#include "runtime/cuda/gpu.h"

namespace detc::cuda {

/// One plan, ready to launch. Every call needs the GPU's context to be current, and only the
/// constructor allocates.
class LoadedPlan {
 public:
  /// With `as_graph`, it also builds the CUDA graph that `replay` needs.
  LoadedPlan(const Gpu& gpu, const Module& module, const Plan& plan,
             runtime::ArgumentTable arguments, bool as_graph);
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;

  size_t size() const { return steps_.size(); }

  /// Its buffers are device addresses. A change leaves alone the launches that are in flight.
  runtime::ArgumentTable& arguments() { return arguments_; }

  void replay(CUstream_st* stream);
  /// Launches the kernels one by one. `stream` is the plan's stream 0; the others are `sides`,
  /// which are forked from it and joined to it.
  void launch_all(CUstream_st* stream, std::span<const Stream> sides);
  void launch(size_t index, CUstream_st* stream) const;

 private:
  struct Step {
    KernelNodeParams kernel{};
    Event finished;  ///< Only if a launch waits for this one.
    CUgraphNode_st* node = nullptr;
    bool node_is_enabled = true;
  };

  void build_graph(const Gpu& gpu);
  void update_node(size_t index);
  /// Makes `follower` wait for all that is now on `leader`.
  void follow(CUstream_st* follower, CUstream_st* leader) const;

  const Plan& plan_;
  runtime::ArgumentTable arguments_;
  std::vector<void*> parameters_;  ///< The address of each slot of `arguments_`.
  std::vector<Step> steps_;
  Event mark_;
  /// The nodes of `graph_` name the launches to rebind, so it lives as long as `executable_`.
  Owned<CUgraph_st*, &Driver::cuGraphDestroy> graph_;
  Owned<CUgraphExec_st*, &Driver::cuGraphExecDestroy> executable_;
};

}  // namespace detc::cuda
