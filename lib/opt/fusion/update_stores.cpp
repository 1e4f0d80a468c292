#include "opt/fusion/update_stores.h"

#include <algorithm>

namespace detc {
namespace {

/// Whether all that the kernel does is put each element of parameter 1 somewhere in parameter 0.
bool only_places(const Kernel& kernel) {
  if (kernel.hero != Hero::Loop || kernel.parameters.size() != 2 || kernel.stores.size() != 1)
    return false;
  const Expr& value = kernel[kernel.stores[0].value];
  return std::ranges::count(kernel.exprs, Expr::Kind::Load, &Expr::kind) == 1 &&
         value.kind == Expr::Kind::Load && value.parameter == 1 &&
         value.index == kernel.axis(kElement) && value.operands.empty();
}

bool can_absorb(const Kernel& producer, const Kernel& update) {
  return producer.hero == Hero::Loop && !producer.alias_copy &&
         producer.extents == update.extents && producer.stores.size() == 1 &&
         producer.stores[0].index == producer.axis(kElement);
}

void absorb_update(Kernel& producer, const Kernel& update) {
  const Position axes = {producer.axis(kElement)};
  const ExprId value = producer.stores[0].value;
  std::vector<ExprId> ids;
  for (Expr expr : update.exprs) {
    ids.push_back(expr.kind == Expr::Kind::Load ? value : ExprId(producer.exprs.size()));
    if (expr.kind == Expr::Kind::Load) continue;
    for (ExprId& operand : expr.operands) operand = ids[operand];
    expr.index = substitute(expr.index, axes, ids);
    producer.exprs.push_back(std::move(expr));
  }
  const Store& store = update.stores[0];
  producer.stores.push_back(
      {int(producer.parameters.size()), substitute(store.index, axes, ids), value, store.axes});
  producer.parameters.push_back(update.parameters[0]);
  for (const std::string& name : update.names) {
    if (std::ranges::count(producer.names, name) == 0) producer.names.push_back(name);
  }
}

}  // namespace

Program fuse_update_stores(Program program) {
  std::vector<Kernel>& kernels = program.kernels;
  std::map<NodeId, std::vector<size_t>> writers, readers;
  for (size_t number = 0; number < kernels.size(); ++number) {
    for (const Parameter& parameter : kernels[number].parameters) {
      (parameter.writes ? writers : readers)[parameter.node].push_back(number);
    }
  }
  // An update follows its alias copy. Both move up to the producer, so nothing else may read the
  // input.
  std::map<size_t, size_t> copies;
  std::set<size_t> moved;
  for (size_t number = 1; number < kernels.size(); ++number) {
    const Kernel &copy = kernels[number - 1], &update = kernels[number];
    if (!copy.alias_copy || readers[copy.parameters[1].node].size() != 1 || !only_places(update))
      continue;
    const std::vector<size_t>& producers = writers[update.parameters[1].node];
    if (producers.size() != 1 || moved.contains(producers[0]) ||
        !can_absorb(kernels[producers[0]], update))
      continue;
    absorb_update(kernels[producers[0]], update);
    copies[producers[0]] = number - 1;
    moved.insert({number - 1, number});
  }
  std::vector<Kernel> result;
  for (size_t number = 0; number < kernels.size(); ++number) {
    if (copies.contains(number)) result.push_back(std::move(kernels[copies[number]]));
    if (!moved.contains(number)) result.push_back(std::move(kernels[number]));
  }
  kernels = std::move(result);
  return program;
}

}  // namespace detc
