#include "backend/cpu/common/memory.h"

#include "backend/emit/analysis.h"

namespace detc::cpu {

bool should_stream(const Kernel& kernel, int parameter, int width) {
  const CpuMachine& machine = current_target().cpu();
  const Parameter& tensor = kernel.parameters[parameter];
  const int bytes = size_of(tensor.dtype);
  return machine.streaming_stores && !kernel.in_place && tensor.dtype != DType::Bool &&
         width * bytes >= machine.cache_line_bytes &&
         tensor.elements.low() * bytes >= machine.shared_cache_bytes;
}

void prefetch_at(Frame& frame, int parameter, const Index& index, const Position& position,
                 int64_t count, int cache_level) {
  bool reads_data = false;
  for_each_atom(index, [&](const Atom& atom) { reads_data |= atom.kind == Atom::Kind::Data; });
  if (reads_data) return;
  const Pointer start =
      frame.address(frame.parameter(parameter), flatten({substitute(index, position)}, {1}));
  prefetch(start, count, cache_level);
}

bool is_predictable_load(const Kernel& kernel, const Expr& expr, int axis) {
  return expr.kind == Expr::Kind::Load && dependencies(expr) == expr.operands &&
         stride_along(kernel, expr, axis) == 1;
}

void prefetch_element(Frame& frame, int parameter, const Index& index, const Position& position) {
  prefetch(frame.address(frame.parameter(parameter), substitute(index, position)));
}

std::vector<const Expr*> streams_along(const Kernel& kernel, const std::vector<ExprId>& roots,
                                       int axis) {
  std::vector<const Expr*> loads;
  for (const ExprId id : needed_by(kernel, roots)) {
    const Expr& expr = kernel[id];
    if (expr.kind == Expr::Kind::Load && expr.varies_with(axis) &&
        stride_along(kernel, expr, axis) == 1) {
      loads.push_back(&expr);
    }
  }
  return loads;
}

}  // namespace detc::cpu
