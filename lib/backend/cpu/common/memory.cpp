#include "backend/cpu/common/memory.h"

#include "backend/emit/analysis.h"

namespace detc::cpu {

bool should_stream(const Kernel& kernel, int parameter, int width) {
  constexpr int64_t kUncachedBytes = 16 << 20;
  const Parameter& tensor = kernel.parameters[parameter];
  const int bytes = size_of(tensor.dtype);
  return current_target().architecture == Architecture::X86 && !kernel.in_place &&
         tensor.dtype != DType::Bool && width * bytes >= kCacheLine &&
         tensor.elements * bytes >= kUncachedBytes;
}

void prefetch_at(Frame& frame, int parameter, const Index& index, const Position& position,
                 int64_t count, int cache_level) {
  bool reads_data = false;
  for_each_atom(index, [&](const Atom& atom) { reads_data |= atom.kind == Atom::Kind::Data; });
  if (reads_data) return;
  const Pointer start =
      frame.address(frame.parameter(parameter), flatten({substitute(index, position)}, {1}));
  for (int64_t at = 0; at < count; at += kCacheLine / size_of(start.dtype())) {
    prefetch(start + at, cache_level);
  }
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
