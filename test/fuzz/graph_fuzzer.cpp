#include "frontend/json/reader.h"
#include "fuzzer.h"
#include "graph_checks.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

void read(std::string_view bytes) {
  check_graph(parse_graph(bytes, {}, "absent/graph.json").graph);
}

}  // namespace detc::fuzz
