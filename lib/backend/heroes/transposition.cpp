#include "backend/heroes/transposition.h"

#include <algorithm>
#include <set>

#include "backend/emit/analysis.h"

namespace detc {
namespace {

/// Bounds the registers and the shared memory that tiles take.
constexpr size_t kMaxLoads = 2;

/// The strides at which the loop's axis is taken apart, and its extent.
Shape digit_boundaries(const Index& index, const Size& extent) {
  std::set<Size, SizeOrder> boundaries = {extent};
  for_each_atom(index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Quotient) boundaries.insert(atom.divisor);
    if (atom.kind != Atom::Kind::Remainder || atom.inner.terms().size() != 1) return;
    const Atom& inner = *atom.inner.terms()[0].atom;
    if (inner.kind == Atom::Kind::Quotient) boundaries.insert(inner.divisor * atom.divisor);
  });
  Shape ascending(boundaries.begin(), boundaries.end());
  std::ranges::sort(ascending, {}, &Size::high);
  return ascending;
}

bool steps_by_one(const Expr& load, const Size& stride) {
  return index_at(load.index, {stride}) - index_at(load.index, {0}) == 1;
}

}  // namespace

std::optional<Transposition> find_transposition(const Kernel& kernel, int64_t shortest) {
  const Size& extent = kernel.extents[kElement];
  const Size wide = straight_run(kernel, kElement);
  std::optional<Transposition> found;
  for (ExprId id = 0; id < ExprId(kernel.exprs.size()) && wide.high() >= shortest; ++id) {
    const Expr& load = kernel[id];
    if (load.kind != Expr::Kind::Load || stride_along(kernel, load, kElement) < shortest) continue;
    if (found) {
      if (found->loads.size() < kMaxLoads && steps_by_one(load, found->middle * wide)) {
        found->loads.push_back(id);
      }
      continue;
    }
    Size stride = 1;
    for (const Size& next : digit_boundaries(load.index, extent)) {
      const bool nests = divides(wide, stride) && divides(stride, next) && divides(next, extent);
      if (nests && (next / stride).high() >= shortest && steps_by_one(load, stride)) {
        found = {extent / next, next / stride, stride / wide, wide, {id}};
      }
      stride = next;
    }
  }
  return found;
}

}  // namespace detc
