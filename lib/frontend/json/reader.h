#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/interface/interface.h"
#include "frontend/ir/graph.h"

// The JSON format of docs/graph-format.md.
namespace detc {

struct Json;

struct LoadedGraph {
  Graph graph;
  /// The files that constants came from: the path of each, by its name in the graph. Shards are
  /// listed beside their index, by their path relative to the graph.
  std::map<std::string, std::filesystem::path> files;
  /// What is legal but probably not meant, each with its origin.
  std::vector<std::string> warnings;
  /// The results of the graph's nodes, in order of computation. Those in functions are called
  /// NODE/name, and may lie in a loop or a branch. No two have one name.
  std::vector<std::pair<std::string, NodeId>> computed;
  /// The named constants that an output needs. One that a single number fills is that number.
  std::map<std::string, Tensor> weights;
};

/// Reads, checks and lowers a graph. `dims` override the graph's defaults; one that the graph does
/// not have is an error.
LoadedGraph read_graph(const std::filesystem::path& path, const DimChoices& dims = {},
                       Precision precision = {});

/// Likewise for text that stands for the file at `path`, which need not exist.
LoadedGraph parse_graph(std::string_view text, const DimChoices& dims = {},
                        const std::filesystem::path& path = "graph.json", Precision precision = {},
                        const InterfaceEdits& edits = {});

/// Likewise for a graph that was made in memory. A constant that `weights` names is taken from
/// there, and its file is not opened. Its formulas name no fixed dimension.
LoadedGraph lower_graph(const Json& root, const std::map<std::string, Tensor>& weights,
                        const std::filesystem::path& path, Precision precision,
                        const DimChoices& dims = {});

}  // namespace detc
