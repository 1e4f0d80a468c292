#include "frontend/json/reader.h"
#include "fuzzer.h"
#include "graph_checks.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

void read(std::string_view bytes) {
  const auto load = [&](const DimChoices& dims) {
    return parse_graph(bytes, dims, "absent/graph.json").graph;
  };
  const Graph graph = load({});
  check_graph(graph);
  check_with_ranges(graph.dims, load);
}

}  // namespace detc::fuzz
