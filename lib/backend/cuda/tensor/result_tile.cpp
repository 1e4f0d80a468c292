#include "backend/cuda/tensor/result_tile.h"

#include <numeric>

namespace detc::cuda {
namespace {

/// The elements of one access, and of all banks.
constexpr int kPiece = kAccessBytes / size_of(DType::F32), kLine = kBanks;

}  // namespace

// Pieces trade places within their line. Two pieces of four rows are stored at once, or four pieces
// of two rows, so each row moves its pieces elsewhere. Vectors of 8 take every other piece of two
// lines at once, so odd lines swap the pieces of each pair.
Pointer ResultTile::at(const Index& row, const Index& column) const {
  const Index element = row * columns_ + column;
  const Index line = element / kLine;
  const Index key = (columns_ >= kLine ? row % 2 * 2 + row / 2 % 2 : line % 2) * 2 + line % 2;
  constexpr int kPieces = kLine / kPiece;
  const Index piece =
      frame_.variable(frame_.value(element / kPiece % kPieces) ^ frame_.value(key), kPieces);
  return frame_.address(start_, line * kLine + piece * kPiece + element % kPiece);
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
