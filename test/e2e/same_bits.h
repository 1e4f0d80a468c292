#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/bundle/compile.h"
#include "bundle/manifest.h"
#include "common/graphs.h"
#include "common/tensors.h"

// Compiles graphs and runs them through the shipped runtime. The GPU is whichever driver
// LD_LIBRARY_PATH finds: CTest points it at the stand-in, which poses as a GPU of the
// family that the graph's precision names.
namespace detc::test {

struct RunOptions {
  /// Binds each output that has an alias to the buffer of that input.
  bool share_aliases = false;
  bool cuda_graph = true;
};

/// The output of this shape that a run has left at the start of `room`.
Tensor start_of(const Tensor& room, const Dims& shape);

/// A bundle in a temporary folder, whose plans `verify` accepts.
class CompiledGraph {
 public:
  /// With no targets in `options`: `sm_80`, and each CPU target that this machine runs.
  explicit CompiledGraph(const Graph& graph, CompileOptions options = {});
  CompiledGraph(const CompiledGraph&) = delete;
  CompiledGraph& operator=(const CompiledGraph&) = delete;
  ~CompiledGraph();

  const std::filesystem::path& folder() const { return folder_; }
  const Variant& variant() const { return manifest_.variants[0]; }
  const Plan& plan(const std::string& target = "sm_80") const {
    return variant().targets.at(target);
  }
  /// Its targets, and each again with its extension if the code and this CPU have that.
  std::vector<std::string> ways_to_run() const;
  std::vector<Tensor> run(const std::string& target, const std::vector<Tensor>& inputs,
                          int threads = 3, const RunOptions& options = {}) const;

 private:
  Profile profile_;
  std::filesystem::path folder_;
  Manifest manifest_;
};

/// Empty if every target gives the interpreter's bits, and otherwise the first difference.
std::string disagreement(const Graph& graph, const std::vector<Tensor>& inputs,
                         const CompileOptions& options = {});
/// The same on two seeded sets of inputs: ordinary values, and special ones.
std::string disagreement(const Graph& graph, const CompileOptions& options = {});

/// Compiles the graph once, with these ranges. Empty if at each of `sizes` every target gives the
/// bits that the interpreter gives for the graph read at those sizes, on ordinary and on special
/// values. Each target keeps one context throughout, and each buffer ends where memory does.
std::string ranged_disagreement(std::string_view graph_text, const DimRanges& ranges,
                                const std::vector<DimValues>& sizes,
                                const CompileOptions& options = {}, Precision precision = {});

/// Likewise for any source: `at` gives the static graph at some sizes.
std::string ranged_disagreement(const Graph& ranged,
                                const std::function<Graph(const DimValues&)>& at,
                                const std::vector<DimValues>& sizes,
                                const CompileOptions& options = {});

/// One run of a graph, and what the interpreter makes of it.
struct Trial {
  DimValues sizes;
  std::vector<Tensor> inputs;
  /// None if the run fails.
  std::optional<std::vector<Tensor>> wanted;
};

/// For a graph whose runs may fail. Empty if its bundle verifies, and each target gives the wanted
/// bits, or else all fail with one message. They run as above, with aliases apart and then shared.
std::string trial_disagreement(const Graph& graph, const std::vector<Trial>& trials,
                               const CompileOptions& options, int64_t max_turns);

}  // namespace detc::test
