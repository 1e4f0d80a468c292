#pragma once

#include <vector>

#include "runtime/cuda/graph_layout.h"
#include "runtime/cuda/launcher.h"

namespace detc::cuda {

/// A CUDA graph of stages, which is instantiated once. A run adds the stages that it takes, and
/// then launches them together, with the nodes of the others disabled. Every call needs the GPU's
/// context to be current, and only the constructor allocates.
class StageGraph {
 public:
  StageGraph(const Gpu& gpu, const runtime::ArgumentTable& arguments, Launcher& launcher,
             const GraphLayout& layout);

  /// Keeps the stage's present arguments in its next place. False if it has none left.
  bool add(size_t stage);
  /// Launches all that was added: kernel by kernel, if a replay would not pay. A change leaves
  /// alone the launches that are in flight.
  void launch(CUstream_st* stream);

 private:
  /// One execution of a stage.
  struct Place {
    size_t stage;
    size_t first_node, first_slot;
    uint64_t changes_seen = 0;
    uint64_t batch = 0;  ///< The last that it was added to.
    bool is_enabled = true;
    bool has_stale_nodes = false;
  };

  struct Node {
    CUgraphNode_st* handle = nullptr;
    bool is_enabled = true;
    bool is_stale = false;  ///< The driver has other arguments than `tasks_` and `slots_`.
  };

  /// What has been added since the last launch.
  struct Batch {
    uint64_t number = 1;
    size_t end = 0;  ///< Past its last place.
    size_t nodes = 0;
    size_t changed_nodes = 0;
  };

  /// `tails` are the nodes that end the place before, and then this one.
  void add_place(size_t stage, std::vector<CUgraphNode_st*>& tails);
  void keep_arguments(Place& place);
  bool pays_to_replay(const Batch& batch) const;
  void update_nodes(Place& place, bool is_used);

  const runtime::ArgumentTable& arguments_;
  Launcher& launcher_;
  bool is_whole_plan_;
  std::vector<Place> places_;
  std::vector<Node> nodes_;
  std::vector<int64_t> tasks_;  ///< By node.
  std::vector<void*> slots_;
  Batch batch_;
  /// The nodes of `graph_` name the launches to update, so it lives as long as `executable_`.
  Owned<CUgraph_st*, &Driver::cuGraphDestroy> graph_;
  Owned<CUgraphExec_st*, &Driver::cuGraphExecDestroy> executable_;
};

}  // namespace detc::cuda
