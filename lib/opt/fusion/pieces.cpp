#include "opt/fusion/pieces.h"

#include <algorithm>

namespace detc {
namespace {

/// Each piece has code of its own.
constexpr int64_t kMaxPieces = 256;
constexpr int kCutAxis = 0;
static_assert(kCutAxis == kElement && kCutAxis == kRow);

bool varies_within(const Index& index, int64_t limit) {
  bool fits = index.high() - index.low() < limit;
  for_each_atom(index, [&](const Atom& atom) {
    fits = fits && atom.high.high() <= limit &&
           (atom.divisor.is_fixed() || atom.divisor.high() <= limit) &&
           atom.inner.high() - atom.inner.low() < limit && atom.inner.fits_32_bits();
  });
  return fits;
}

Kernel piece_of(Kernel kernel, int64_t start, int64_t size) {
  kernel.extents[kCutAxis] = size;
  Position position;
  for (int axis = 0; axis < int(kernel.extents.size()); ++axis) {
    position.push_back(kernel.axis(axis) + (axis == kCutAxis ? start : 0));
  }
  for (Expr& expr : kernel.exprs) expr.index = substitute(expr.index, position);
  for (Store& store : kernel.stores) store.index = substitute(store.index, position);
  kernel.beside_previous = kernel.beside_previous && start == 0;
  return kernel;
}

/// `size`, rounded up so that pieces start where indices wrap around and vectors are aligned.
int64_t aligned_size(const Kernel& kernel, int64_t size) {
  constexpr int64_t kWidestVector = 32;
  int64_t period = 1;
  for (const Expr& expr : kernel.exprs) {
    for_each_atom(expr.index, [&](const Atom& atom) {
      const bool divides = atom.kind == Atom::Kind::Quotient || atom.kind == Atom::Kind::Remainder;
      if (divides && atom.divisor.fixed() <= size &&
          (axes_of(kernel, atom.inner) >> kCutAxis & 1) != 0) {
        period = std::max(period, atom.divisor.fixed());
      }
    });
  }
  return round_up(size, size / period >= kWidestVector ? period * kWidestVector : period);
}

std::vector<Kernel> pieces_of(const Kernel& kernel, int64_t limit) {
  const int64_t extent = kernel.extents[kCutAxis].fixed();
  for (int64_t count = 2; count <= kMaxPieces && count < 2 * extent; count *= 2) {
    const int64_t size = aligned_size(kernel, ceil_div(extent, count));
    std::vector<Kernel> pieces;
    for (int64_t start = 0; start < extent; start += size) {
      pieces.push_back(piece_of(kernel, start, std::min(size, extent - start)));
      if (!indexes_within(pieces.back(), limit)) break;
    }
    if (indexes_within(pieces.back(), limit)) return pieces;
  }
  return {kernel};
}

}  // namespace

bool indexes_within(const Kernel& kernel, int64_t limit) {
  const auto fits = [&](const Expr& expr) {
    // A Reduce of Moments numbers its terms across the blocks.
    const bool counts_blocks = expr.kind == Expr::Kind::Reduce;
    return varies_within(expr.index * (counts_blocks ? kLaneBlock : 1), limit);
  };
  return std::ranges::max(kernel.extents.high()) <= limit &&
         std::ranges::all_of(kernel.exprs, fits) &&
         std::ranges::all_of(kernel.stores,
                             [&](const Store& store) { return varies_within(store.index, limit); });
}

Program split_into_pieces(Program program, int64_t limit) {
  std::vector<Kernel> kernels;
  for (Kernel& kernel : program.kernels) {
    const bool can_cut = kernel.hero == Hero::Loop || kernel.hero == Hero::Reduction;
    if (can_cut && !indexes_within(kernel, limit) && dims_of(kernel).empty()) {
      std::ranges::move(pieces_of(kernel, limit), std::back_inserter(kernels));
    } else {
      kernels.push_back(std::move(kernel));
    }
  }
  program.kernels = std::move(kernels);
  return program;
}

}  // namespace detc
