#include "backend/emit/speculation.h"

#include <algorithm>
#include <map>

#include "backend/emit/analysis.h"

namespace detc {
namespace {

using Kind = Expr::Kind;

Expr zero(DType dtype) { return {Kind::Constant, dtype}; }

/// Whether it is a sum, or a moment, of terms that are all +0.
bool reduces_zeros(const Kernel& kernel, const Expr& expr) {
  const bool sums = expr.kind == Kind::Reduce &&
                    (expr.combine == Combine::Add || expr.combine == Combine::Moments);
  return (sums || expr.kind == Kind::Mean) && std::ranges::all_of(expr.operands, [&](ExprId id) {
           return kernel[id] == zero(expr.dtype);
         });
}

/// Makes each select whose choice is known give way to that choice, and merges the expressions
/// that become equal.
void decide_selects(Kernel& kernel) {
  std::vector<ExprId> chosen;
  std::map<Expr, ExprId> first;
  for (Expr& expr : kernel.exprs) {
    for (ExprId& operand : expr.operands) operand = chosen[operand];
    if (reduces_zeros(kernel, expr)) expr = zero(expr.dtype);
    const bool decided =
        expr.kind == Kind::Apply && expr.op == Op::Select &&
        (is_guess(kernel[expr.operands[0]]) || expr.operands[1] == expr.operands[2]);
    chosen.push_back(decided ? expr.operands[1] : first.emplace(expr, chosen.size()).first->second);
  }
  for (Store& store : kernel.stores) store.value = chosen[store.value];
}

void blank_unneeded(Kernel& kernel) {
  std::vector<ExprId> roots;
  roots.reserve(kernel.stores.size());
  for (const Store& store : kernel.stores) roots.push_back(store.value);
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    if (is_guess(kernel[id])) roots.push_back(id);
  }
  const std::vector<ExprId> needed = needed_by(kernel, roots);
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    if (!std::ranges::binary_search(needed, id)) kernel.exprs[id] = zero(kernel[id].dtype);
  }
}

int64_t count_reductions(const Kernel& kernel) {
  return std::ranges::count(kernel.exprs, Kind::Reduce, &Expr::kind);
}

}  // namespace

bool is_guess(const Expr& expr) {
  return expr.kind == Kind::Apply && expr.op == Op::IsFinite && !expr.varies_with(kTerm);
}

std::optional<Kernel> usual_case(const Kernel& kernel) {
  if (kernel.hero != Hero::Reduction || std::ranges::none_of(kernel.exprs, is_guess)) {
    return std::nullopt;
  }
  Kernel usual = kernel;
  decide_selects(usual);
  blank_unneeded(usual);
  if (count_reductions(usual) == count_reductions(kernel)) return std::nullopt;
  return usual;
}

int64_t emit_task(const Kernel& kernel, const Step& step, const Primitives& primitives,
                  Entry entry) {
  int64_t scratch_bytes = 0;
  const auto emit = [&](const Kernel& version, const Variable* doubt) {
    Frame frame(version, primitives, entry, step.tasks, doubt);
    step.emit(frame);
    scratch_bytes = std::max(scratch_bytes, frame.scratch_bytes());
  };
  const std::optional<Kernel> usual = usual_case(kernel);
  if (!usual) {
    emit(kernel, nullptr);
    return scratch_bytes;
  }
  const Variable doubt(constant(DType::F32, 0));
  emit(*usual, &doubt);
  const Reg wrong = doubt.get() != 0;
  if_rarely(primitives.any_thread(wrong), [&] {
    // LLVM would otherwise keep all that the first run loaded in registers, for this one.
    const Reg nothing = opaque(constant(DType::I64, 0));
    for (Pointer& buffer : entry.arguments) buffer = buffer + nothing;
    emit(kernel, nullptr);
  });
  return scratch_bytes;
}

}  // namespace detc
