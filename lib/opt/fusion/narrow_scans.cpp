#include "opt/fusion/narrow_scans.h"

#include <algorithm>

namespace detc {
namespace {

/// Whether the kernel only rounds all of its one `f32` operand to a half dtype.
bool only_rounds(const Kernel& kernel) {
  if (kernel.hero != Hero::Loop || kernel.parameters.size() != 2 || kernel.stores.size() != 1) {
    return false;
  }
  const Parameter &result = kernel.parameters[0], &operand = kernel.parameters[1];
  const Index element = kernel.axis(kElement);
  const auto is_step = [&](const Expr& expr) {
    return expr.kind == Expr::Kind::Load ? expr.index == element && expr.operands.empty()
                                         : expr.op == Op::Convert && expr.dtype == result.dtype;
  };
  return operand.dtype == DType::F32 && is_float(result.dtype) && size_of(result.dtype) == 2 &&
         operand.elements == result.elements && kernel.extents[kElement] == result.elements &&
         kernel.stores[0].index == element && std::ranges::all_of(kernel.exprs, is_step);
}

}  // namespace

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
    const bool is_scan = kernel.hero == Hero::Other && kernel.node.op == Op::Scan;
    if (is_scan && uses[result.node] == 2) scans[result.node] = kernels.size();
    kernels.push_back(std::move(kernel));
  }
  program.kernels = std::move(kernels);
  return program;
}

}  // namespace detc
