#include "opt/fusion/narrow_scans.h"

#include <algorithm>

#include "opt/fusion/roundings.h"

namespace detc {

Program narrow_scans(Program program) {
  std::vector<int> uses(program.graph.nodes.size());
  for (const NodeId result : program.graph.results) ++uses[result];
  for (const Kernel& kernel : program.kernels) {
    for (const Parameter& parameter : kernel.parameters) ++uses[parameter.node];
  }
  // A buffer that an input shares must not be written any earlier.
  const std::set<NodeId> aliased = aliased_nodes(program);
  std::map<NodeId, size_t> scans;
  std::vector<Kernel> kernels;
  for (Kernel& kernel : program.kernels) {
    const Parameter result = kernel.parameters[0];
    if (only_rounds(kernel) && scans.contains(kernel.parameters[1].node) &&
        !aliased.contains(result.node)) {
      Kernel& scan = kernels[scans.at(kernel.parameters[1].node)];
      scan.parameters[0] = result;
      for (std::string& name : kernel.names) {
        if (std::ranges::count(scan.names, name) == 0) scan.names.push_back(std::move(name));
      }
      continue;
    }
    const bool is_scan = kernel.hero == Hero::Scan;
    if (is_scan && uses[result.node] == 2) scans[result.node] = kernels.size();
    kernels.push_back(std::move(kernel));
  }
  program.kernels = std::move(kernels);
  return program;
}

}  // namespace detc
