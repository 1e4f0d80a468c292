#pragma once

#include <vector>

#include "bundle/manifest.h"
#include "frontend/ir/graph.h"

namespace detc {

/// A part of a graph that has no control. The found dimensions are ranges to it.
struct Stage {
  Graph graph;
  /// The slot of each input and output. An output that has the slot of its alias always shares it.
  std::vector<int64_t> inputs, outputs;
};

/// A graph as stages, and the steps that run them.
struct StagedGraph {
  std::vector<Stage> stages;
  /// Where values lie between stages: the graph's inputs and outputs, and buffers of the arena.
  std::vector<Buffer> slots;
  /// As a plan's, but a `step::Stage` counts stages and a Measure reads a slot. Empty if the graph
  /// has no control, and is its own only stage.
  Steps steps;
  FoundDims found;
};

/// Cuts a graph wherever a run must decide something, so that no later pass meets control.
///
///   before:  s = loop(s0) { tanh(s + exp(b)) }
///   after:   stage 0: slot = s0
///            loop, head: stage 1: e = exp(b)
///                  body: stage 2: slot = tanh(slot + e), in place
///
/// With `hoists`, what no turn changes runs in the loop's head.
StagedGraph split_into_stages(Graph graph, bool hoists = true);

/// A line for each step, with each stage's slots and arithmetic, for `--dump` and tests.
std::string to_string(const StagedGraph& staged);

}  // namespace detc
