#include "backend/cuda/common/aligned_sizes.h"

#include <algorithm>

#include "backend/cuda/common/vectors.h"
#include "backend/emit/analysis.h"
#include "support/error.h"

namespace detc::cuda {
namespace {

/// Writes a size as its rounding up to a multiple, which changes no value where it is one.
class Rounding {
 public:
  Rounding(const Size& size, int64_t number) : size_(size), rounded_(round_up(size, number)) {}

  Kernel operator()(Kernel kernel) const {
    for (Size& extent : kernel.extents) extent = of(extent);
    for (Parameter& parameter : kernel.parameters) parameter.elements = of(parameter.elements);
    for (Store& store : kernel.stores) store.index = of(store.index);
    for (Expr& expr : kernel.exprs) {
      expr.index = of(expr.index);
      expr.extent = of(expr.extent);
    }
    return kernel;
  }

 private:
  Size of(const Size& size) const {
    if (size.is_fixed()) return size;
    for (const int64_t rest : {int64_t{0}, size.constant_term()}) {
      if (const auto times = exact_quotient(size - rest, size_))
        return of(*times) * rounded_ + rest;
    }
    return size;
  }

  Index of(const Atom& atom) const {
    switch (atom.kind) {
      case Atom::Kind::Variable: return Index::variable(atom.id, of(atom.high + 1));
      case Atom::Kind::Data: return Index::data(atom.id, of(atom.high + 1));
      case Atom::Kind::Quotient: return of(atom.inner) / of(atom.divisor);
      case Atom::Kind::Remainder: return of(atom.inner) % of(atom.divisor);
      case Atom::Kind::Assumed: return assume({of(atom.inner), of(atom.high + 1)});
    }
    DETC_UNREACHABLE();
  }

  Index of(const Index& index) const {
    Index sum = of(index.constant());
    for (const auto& [atom, coefficient] : index.terms()) sum = sum + of(*atom) * of(coefficient);
    return sum;
  }

  Size size_, rounded_;
};

std::vector<Index> accesses_of(const Kernel& kernel) {
  std::vector<Index> all;
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::Kind::Load) all.push_back(expr.index);
  }
  for (const Store& store : kernel.stores) all.push_back(store.index);
  return all;
}

/// The pairs of an access and an axis along which it moves whole vectors.
int count_vectors(const Kernel& kernel, int width) {
  int count = 0;
  for (const Index& index : accesses_of(kernel)) {
    for (int axis = 0; axis < std::ssize(kernel.extents); ++axis) {
      count += keeps_vectors(kernel, index, axis, width) ? 1 : 0;
    }
  }
  return count;
}

/// The smallest first, since it may divide others.
Shape ranged_strides(const Kernel& kernel, int width) {
  Shape strides;
  const auto note = [&](const Size& stride) {
    if (!stride.is_fixed() && stride.low() >= 0 && stride.high() >= width &&
        !divides(width, stride) && std::ranges::count(strides, stride) == 0) {
      strides.push_back(stride);
    }
  };
  for (const Index& index : accesses_of(kernel)) {
    for (const Index::Term& term : index.terms()) note(term.coefficient);
  }
  for (int axis = 0; axis < std::ssize(kernel.extents); ++axis) {
    if (const Size run = straight_run(kernel, axis); run != kernel.extents[axis]) note(run);
  }
  std::ranges::sort(strides, [](const Size& a, const Size& b) {
    return a.high() != b.high() ? a.high() < b.high() : SizeOrder()(a, b);
  });
  return strides;
}

}  // namespace

Condition all_of(std::initializer_list<Condition> conditions) {
  Size holds = 1;
  for (const Condition& condition : conditions) holds = min(holds, condition.indicator());
  return holds >= 1;
}

Condition are_multiples(const Shape& sizes, int64_t number) {
  Size rests = 0;
  for (const Size& size : sizes) rests += size % number;
  return rests <= 0;
}

Schedule assuming_multiples(const Kernel& kernel, const Shape& sizes, int64_t number,
                            const Scheduler& schedule) {
  const auto aligned = std::make_shared<Kernel>(kernel);
  for (const Size& size : sizes) {
    if (!size.is_fixed()) *aligned = Rounding(size, number)(*aligned);
  }
  Schedule result = schedule(*aligned);
  for (Step& step : result.steps) {
    if (!step.kernel) step.kernel = aligned;
  }
  return result;
}

Shape unaligned_strides(const Kernel& kernel, int width) {
  Shape needed;
  const Shape strides = ranged_strides(kernel, width);
  if (strides.empty()) return needed;
  Kernel aligned = kernel;
  int vectors = count_vectors(kernel, width);
  for (const Size& stride : strides) {
    Kernel next = Rounding(stride, width)(aligned);
    if (const int more = count_vectors(next, width); more > vectors) {
      needed.push_back(stride);
      aligned = std::move(next);
      vectors = more;
    }
  }
  return needed;
}

Schedule by_alignment(const Kernel& kernel, const Shape& strides, int width,
                      const Scheduler& schedule) {
  if (strides.empty()) return schedule(kernel);
  return by_size(
      are_multiples(strides, width),
      [&] { return assuming_multiples(kernel, strides, width, schedule); },
      [&] { return schedule(kernel); });
}

}  // namespace detc::cuda
