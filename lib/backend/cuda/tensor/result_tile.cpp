#include "backend/cuda/tensor/result_tile.h"

#include <numeric>

namespace detc::cuda {
namespace {

/// The elements of one access, and of all banks.
constexpr int kPiece = kAccessBytes / size_of(DType::F32), kLine = kBanks;

}  // namespace

// Pieces trade places within their line. Four rows of a fragment are stored at once, so each moves
// its pair of pieces elsewhere. Vectors of 8 take every other piece of two lines at once, so odd
// lines swap the pieces of each pair.
Pointer ResultTile::at(const Index& row, const Index& column) const {
  const Index element = row * columns_ + column;
  const Index line = element / kLine;
  const Index key = (columns_ >= kLine ? row % 4 : line % 2) * 2 + line % 2;
  constexpr int kPieces = kLine / kPiece;
  const Index piece =
      frame_.variable(frame_.value(element / kPiece % kPieces) ^ frame_.value(key), kPieces);
  return frame_.address(start_, line * kLine + piece * kPiece + element % kPiece);
}

void ResultTile::put(const Index& row, const Index& column, const Index& thread,
                     Reg fragment) const {
  for (int half = 0; half < 2; ++half) {
    store(at(row + thread / 4 + 8 * half, column + thread % 4 * 2),
          sub_lanes(fragment, 2 * half, 2));
  }
}

Reg ResultTile::get(const Index& row, const Index& column, int width) const {
  if (width <= kPiece) return load(at(row, column), width);
  const Reg first = load(at(row, column), kPiece);
  const Reg second = load(at(row, column + kPiece), kPiece);
  std::vector<int> all(width);
  std::iota(all.begin(), all.end(), 0);
  return pick_lanes(first, second, all);
}

}  // namespace detc::cuda
