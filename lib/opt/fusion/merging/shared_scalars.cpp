#include "opt/fusion/merging/shared_scalars.h"

#include <algorithm>
#include <cmath>

#include "frontend/ir/products.h"
#include "frontend/ir/scalar.h"

namespace detc {
namespace {

using Kind = Expr::Kind;

/// The constants that are only added, scaled by or converted, but for those that unpack a product's
/// words. No schedule looks at their values.
std::vector<ExprId> plain_numbers(const Kernel& kernel) {
  std::vector<bool> is_special(kernel.exprs.size()), feeds_product(kernel.exprs.size());
  std::vector<ExprId> numbers;
  for (ExprId id = ExprId(kernel.exprs.size()) - 1; id >= 0; --id) {
    const Expr& expr = kernel[id];
    const bool unpacks = feeds_product[id] && expr.dtype == DType::U32;
    if (expr.kind == Kind::Constant && !is_special[id] && !unpacks) numbers.push_back(id);
    const bool is_plain =
        expr.kind == Kind::Apply &&
        (expr.op == Op::Add || expr.op == Op::Sub || expr.op == Op::Mul || expr.op == Op::Fma ||
         expr.op == Op::Convert || (expr.op == Op::Div && is_float(expr.dtype)));
    for (const ExprId operand : expr.operands) {
      if (!is_plain) is_special[operand] = true;
      if (feeds_product[id] || expr.kind == Kind::Product) feeds_product[operand] = true;
    }
  }
  return numbers;
}

/// Other kernels seldom come in copies that differ in a number.
bool is_quantized(const Kernel& kernel) {
  const auto has_codes = [&](const Expr& expr) {
    return is_byte(expr.dtype) || (kernel.hero == Hero::Dot && expr.dtype == DType::U32);
  };
  return has_stores(kernel.hero) && std::ranges::any_of(kernel.exprs, has_codes);
}

/// Such an index names expressions, which would have to be numbered anew.
bool indexes_by_data(const Kernel& kernel) {
  bool found = false;
  const auto note = [&](const Atom& atom) { found = found || atom.kind == Atom::Kind::Data; };
  for (const Expr& expr : kernel.exprs) for_each_atom(expr.index, note);
  for (const Store& store : kernel.stores) for_each_atom(store.index, note);
  return found;
}

std::string description_without(Kernel kernel, const std::vector<ExprId>& numbers) {
  for (const ExprId id : numbers) kernel.exprs[id].bits = 0;
  return to_string(kernel);
}

bool is_short_integer(const Expr& constant) {
  if (constant.dtype != DType::F32) return false;
  const double number = number_of(constant.bits, DType::F32);
  return std::abs(number) <= INT16_MAX && bits_of(int(number), DType::F32) == constant.bits;
}

/// The dtype in which each number that differs among the kernels is stored. A zero point stays an
/// integer, since quantising is quicker if it is known to be whole.
using Storage = std::map<ExprId, DType>;

Storage storage_for(const std::vector<Kernel*>& alike) {
  Storage storage;
  for (const ExprId id : plain_numbers(*alike[0])) {
    const Expr& first = (*alike[0])[id];
    const auto in_all = [&](const auto& holds) {
      return std::ranges::all_of(alike, [&](const Kernel* kernel) { return holds((*kernel)[id]); });
    };
    if (in_all([&](const Expr& expr) { return expr.bits == first.bits; })) continue;
    storage[id] = in_all(is_short_integer) ? DType::I16 : first.dtype;
  }
  return storage;
}

void load_numbers(Kernel& kernel, const Storage& storage, Graph& graph) {
  // One new parameter for each dtype.
  std::map<DType, std::vector<uint64_t>> tables;
  std::vector<DType> order;
  std::vector<Expr> exprs;
  std::vector<ExprId> new_ids;
  for (Expr expr : kernel.exprs) {
    for (ExprId& operand : expr.operands) operand = new_ids[operand];
    if (const auto stored = storage.find(ExprId(new_ids.size())); stored != storage.end()) {
      const DType dtype = stored->second;
      if (!tables.contains(dtype)) order.push_back(dtype);
      const int64_t place = std::ranges::find(order, dtype) - order.begin();
      const Expr load{.kind = Kind::Load,
                      .dtype = dtype,
                      .index = std::ssize(tables[dtype]),
                      .parameter = int(std::ssize(kernel.parameters) + place)};
      if (dtype == expr.dtype) {
        tables[dtype].push_back(expr.bits);
        expr = load;
      } else {
        tables[dtype].push_back(bits_of(number_of(expr.bits, expr.dtype), dtype));
        expr = {.kind = Kind::Apply,
                .dtype = expr.dtype,
                .operands = {ExprId(exprs.size())},
                .op = Op::Convert};
        exprs.push_back(load);
      }
    }
    new_ids.push_back(ExprId(exprs.size()));
    exprs.push_back(std::move(expr));
  }
  kernel.exprs = std::move(exprs);
  for (Store& store : kernel.stores) store.value = new_ids[store.value];
  for (const DType dtype : order) {
    const std::vector<uint64_t>& bits = tables[dtype];
    Tensor table(TensorType{dtype, {std::ssize(bits)}});
    for (int64_t i = 0; i < std::ssize(bits); ++i) table.set_bits(i, bits[i]);
    kernel.parameters.push_back({NodeId(graph.nodes.size()), dtype, std::ssize(bits)});
    graph.nodes.push_back({.op = Op::Constant, .type = table.type(), .attributes = table});
  }
}

}  // namespace

Program share_scalars(Program program) {
  std::map<std::string, std::vector<Kernel*>> families;
  for (Kernel& kernel : program.kernels) {
    if (!is_quantized(kernel) || indexes_by_data(kernel)) continue;
    families[description_without(kernel, plain_numbers(kernel))].push_back(&kernel);
  }
  for (const auto& [description, alike] : families) {
    const Storage storage = storage_for(alike);
    for (Kernel* kernel : alike) load_numbers(*kernel, storage, program.graph);
  }
  return program;
}

}  // namespace detc
