#include "opt/fusion/merging/merger.h"

#include <algorithm>

namespace detc {

Merger::Merger(const Kernel& first)
    : merged_{.hero = first.hero, .extents = first.extents, .order = first.order} {
  add(first);
}

bool Merger::has_room_for(const Kernel& kernel) const {
  // These keep a merged kernel's values in registers.
  constexpr size_t kMaxExprs = 128, kMaxStores = 8;
  return merged_.exprs.size() + kernel.exprs.size() <= kMaxExprs &&
         merged_.stores.size() + kernel.stores.size() <= kMaxStores;
}

int Merger::parameter_for(const Parameter& parameter) {
  const auto known = std::ranges::find(merged_.parameters, parameter.node, &Parameter::node);
  const int number = int(known - merged_.parameters.begin());
  if (known == merged_.parameters.end()) merged_.parameters.push_back(parameter);
  return number;
}

ExprId Merger::expr_for(Expr expr) {
  if (expr.kind == Expr::Kind::Load && expr.operands.empty()) {
    for (const Store& store : merged_.stores) {
      if (store.parameter == expr.parameter && store.index == expr.index) return store.value;
    }
  }
  if (expr.kind != Expr::Kind::Reduce) {
    expr.axes = axes_of(merged_, expr.index);
    for (const ExprId operand : expr.operands) expr.axes |= merged_[operand].axes;
  }
  const auto [entry, added] = ids_.try_emplace(expr, ExprId(merged_.exprs.size()));
  if (added) merged_.exprs.push_back(std::move(expr));
  return entry->second;
}

void Merger::add(const Kernel& kernel) {
  Position axes(merged_.extents.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = merged_.axis(int(axis));
  add(kernel, axes);
}

void Merger::add(const Kernel& kernel, const Position& axes) {
  std::vector<int> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const Parameter& each : kernel.parameters) parameters.push_back(parameter_for(each));
  std::vector<ExprId> ids;
  for (Expr expr : kernel.exprs) {
    for (ExprId& operand : expr.operands) operand = ids[operand];
    expr.index = substitute(expr.index, axes, ids);
    if (expr.kind == Expr::Kind::Load) expr.parameter = parameters[expr.parameter];
    ids.push_back(expr_for(std::move(expr)));
  }
  for (const Store& store : kernel.stores) {
    const Index index = substitute(store.index, axes, ids);
    merged_.stores.push_back(
        {parameters[store.parameter], index, ids[store.value], axes_of(merged_, index)});
  }
  for (const std::string& name : kernel.names) {
    if (names_.insert(name).second) merged_.names.push_back(name);
  }
}

}  // namespace detc
