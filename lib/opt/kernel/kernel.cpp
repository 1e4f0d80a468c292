#include "opt/kernel/kernel.h"

#include <algorithm>

#include "support/error.h"

namespace detc {
namespace {

std::string references(const std::vector<ExprId>& ids) {
  std::string text;
  for (ExprId id : ids) text += cat(" %", id);
  return text;
}

std::string describe(const Expr& expr) {
  const std::string operands = references(expr.operands);
  switch (expr.kind) {
    case Expr::Kind::Constant: return cat("bits ", expr.bits);
    case Expr::Kind::Position: return cat("position ", expr.index);
    case Expr::Kind::Within: return cat("0 <= ", expr.index, " < ", expr.extent);
    case Expr::Kind::Load:
      return cat('p', expr.parameter, '[', expr.index, ']', operands.empty() ? "" : " if",
                 operands);
    case Expr::Kind::Apply:
      return cat(expr.op, operands, expr.op == Op::Philox ? cat(" at ", expr.index) : "");
    case Expr::Kind::Reduce:
      if (expr.combine != Combine::Moments) return cat("reduce ", expr.combine, operands);
      return cat("moments", operands, " of ", expr.total, " by ", expr.unit, " in block ",
                 expr.index);
    case Expr::Kind::Mean: return cat("mean", operands);
    case Expr::Kind::Product: return cat("product", operands);
  }
  DETC_UNREACHABLE();
}

std::string describe_hero(const Kernel& kernel) {
  switch (kernel.hero) {
    case Hero::Loop: return "loop";
    case Hero::Reduction: return kernel.order == Order::Lanes ? "lanes" : "chain";
    case Hero::Dot: return cat("dot", Attributes(DotAttributes{kernel.profile}));
    case Hero::ByteDot: return cat("byte_dot", Attributes(kernel.bytes));
    case Hero::BlockDot: return cat("block_dot", Attributes(kernel.bytes));
    default:
      return cat(kernel.node.op, ' ', kernel.node.type, ' ', kernel.node.attributes, " of ",
                 join(kernel.operand_types), references(kernel.operands));
  }
}

}  // namespace

std::strong_ordering Expr::operator<=>(const Expr& other) const {
  auto order = std::tie(kind, dtype, operands, index, bits, parameter, op, combine, unit, axes) <=>
               std::tie(other.kind, other.dtype, other.operands, other.index, other.bits,
                        other.parameter, other.op, other.combine, other.unit, other.axes);
  if (std::is_eq(order)) order = compare(extent, other.extent);
  return std::is_eq(order) ? compare(total, other.total) : order;
}

std::vector<ExprId> dependencies(const Expr& expr) {
  std::vector<ExprId> ids = expr.operands;
  for_each_atom(expr.index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Data) ids.push_back(atom.id);
  });
  return ids;
}

uint64_t axes_of(const Kernel& kernel, const Index& index) {
  uint64_t axes = 0;
  for_each_atom(index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Variable) axes |= uint64_t{1} << atom.id;
    if (atom.kind == Atom::Kind::Data) axes |= kernel[atom.id].axes;
  });
  return axes;
}

DimRanges dims_of(const Kernel& kernel) {
  DimRanges dims;
  const auto note = [&](const Size& size) {
    if (!size.is_fixed()) dims.merge(size.dims());
  };
  std::ranges::for_each(kernel.extents, note);
  std::ranges::for_each(kernel.node.type.shape, note);
  for (const ValueType& type : kernel.operand_types) std::ranges::for_each(type.shape, note);
  if (const auto* scatter = std::get_if<ScatterAttributes>(&kernel.node.attributes)) {
    std::ranges::for_each(scatter->indexing.limits, note);
  }
  for (const Parameter& parameter : kernel.parameters) note(parameter.elements);
  for (const Expr& expr : kernel.exprs) {
    for_each_size(expr.index, note);
    note(expr.extent);
    note(expr.total);
  }
  for (const Store& store : kernel.stores) for_each_size(store.index, note);
  return dims;
}

bool is_stream_candidate(const Kernel& kernel) {
  return is_product(kernel.hero) || std::ranges::count(kernel.exprs, Op::Philox, &Expr::op) > 0;
}

std::string to_string(const Kernel& kernel) {
  std::string text = cat(describe_hero(kernel), " over ", join(kernel.extents, " x "), '\n');
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    text += cat("  p", i, parameter.writes ? ": out " : ": in ", parameter.dtype, '[',
                parameter.elements, "]\n");
  }
  for (size_t id = 0; id < kernel.exprs.size(); ++id) {
    text += cat("  %", id, ": ", kernel.exprs[id].dtype, " = ", describe(kernel.exprs[id]), '\n');
  }
  for (const Store& store : kernel.stores) {
    text += cat("  p", store.parameter, '[', store.index, "] = %", store.value, '\n');
  }
  return text;
}

}  // namespace detc
