#include "opt/fusion/roundings.h"

#include <algorithm>

namespace detc {
namespace {

/// Repeats the rounding's expressions on each value that the producer stores for it.
void absorb(Kernel& producer, const Kernel& rounding) {
  const int parameter = int(producer.parameters.size());
  producer.parameters.push_back(rounding.parameters[0]);
  for (Store store : std::vector(producer.stores)) {
    if (producer.parameters[store.parameter].node != rounding.parameters[1].node) continue;
    std::vector<ExprId> ids;
    for (Expr expr : rounding.exprs) {
      if (expr.kind == Expr::Kind::Load) {
        ids.push_back(store.value);
        continue;
      }
      expr.operands = {ids[expr.operands[0]]};
      expr.axes = producer[store.value].axes;
      ids.push_back(ExprId(producer.exprs.size()));
      producer.exprs.push_back(std::move(expr));
    }
    store.parameter = parameter;
    store.value = ids[rounding.stores[0].value];
    producer.stores.push_back(std::move(store));
  }
  for (const std::string& name : rounding.names) {
    if (std::ranges::count(producer.names, name) == 0) producer.names.push_back(name);
  }
}

}  // namespace

bool only_rounds(const Kernel& kernel) {
  if (kernel.hero != Hero::Loop || kernel.parameters.size() != 2 || kernel.stores.size() != 1) {
    return false;
  }
  const Parameter &to = kernel.parameters[0], &from = kernel.parameters[1];
  const Index element = kernel.axis(kElement);
  const auto rounds = [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::Load) return expr.index == element && expr.operands.empty();
    return expr.kind == Expr::Kind::Apply && expr.op == Op::Convert && expr.dtype == to.dtype;
  };
  return from.dtype == DType::F32 && is_half(to.dtype) && from.elements == to.elements &&
         to.elements == kernel.extents[kElement] && kernel.stores[0].index == element &&
         std::ranges::all_of(kernel.exprs, rounds);
}

Program fuse_roundings(Program program) {
  constexpr size_t kMaxStores = 4;
  std::vector<int> writers(program.graph.nodes.size());
  for (const Kernel& kernel : program.kernels) ++writers[kernel.parameters[0].node];
  const std::set<NodeId> aliased = aliased_nodes(program);
  const auto is_written_at_once = [&](NodeId id) {
    return writers[id] == 1 && !aliased.contains(id) && !program.homes.contains(id);
  };

  std::vector<Kernel> kernels;
  std::map<NodeId, size_t> producers;
  for (Kernel& kernel : program.kernels) {
    const NodeId result = kernel.parameters[0].node;
    if (is_written_at_once(result) && only_rounds(kernel)) {
      const auto producer = producers.find(kernel.parameters[1].node);
      if (producer != producers.end() && kernels[producer->second].stores.size() < kMaxStores) {
        absorb(kernels[producer->second], kernel);
        continue;
      }
    }
    if (is_written_at_once(result) && has_stores(kernel.hero)) producers[result] = kernels.size();
    kernels.push_back(std::move(kernel));
  }
  program.kernels = std::move(kernels);
  return program;
}

}  // namespace detc
