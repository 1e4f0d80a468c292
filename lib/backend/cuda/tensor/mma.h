#pragma once

#include "backend/emit/frame.h"

// Tensor cores. Their operands are made of 8×8 matrices of halves that a whole warp holds: thread t
// has the two neighbours in row t / 4 from column 2 · (t % 4) on, as one `u32`, the first in the
// low bits. All 32 threads must reach each function here together.
namespace detc::cuda {

/// The shape of one product: [kMmaRows, kMmaDepth] by [kMmaDepth, kMmaColumns].
inline constexpr int kMmaRows = 16, kMmaColumns = 8, kMmaDepth = 16;
/// The halves in one row of a matrix, which is also one 16-byte access.
inline constexpr int kMatrixSide = 8;

/// c + a · b, in the device's own arithmetic, for operands of the dtype `half`.
///
/// - `a` is 4 `u32`, the matrices at (row, k) = (0, 0), (8, 0), (0, 8) and (8, 8).
/// - `b` is 2 `u32`, the matrices of b's transpose at k = 0 and 8.
/// - `c` and the result are 4 `f32`: the thread's two neighbours in the matrices at rows 0 and 8.
Reg mma(DType half, Reg a, Reg b, Reg c);

/// The same for bytes, `i8` or `u8`, with exact `i32` sums that wrap. A matrix has rows of 16
/// bytes, so the depth is 32. With only the matrices at k = 0 in `a` and `b`, it is 16.
Reg mma_on_bytes(DType a_dtype, DType b_dtype, Reg a, Reg b, Reg c);

/// Loads 1, 2 or 4 matrices from shared memory, as that many `u32`. Thread 8m + r gives the
/// address of row r of matrix m, a multiple of 16 bytes.
Reg load_matrices(Pointer row, int count, bool transposed);

/// The `u32` that holds two scalar halves.
Reg pack_halves(Reg first, Reg second);

/// A row-major array in shared memory, with each row's 16-byte pieces permuted so that
/// neither a matrix nor 128 consecutive bytes touch a bank twice.
class SwizzledTile {
 public:
  /// Rows are whole pieces from an aligned `start`, or else shorter than one. A square may hang
  /// over the last row, which it then repeats.
  SwizzledTile(Frame& frame, Pointer start, int rows, int columns)
      : frame_(frame), start_(start), rows_(rows), columns_(columns) {}

  /// The elements of a piece are adjacent.
  Pointer at(const Index& row, const Index& column) const;

  /// How the tile holds an operand: with k along each row, or with a row for each k.
  enum class Depth : uint8_t { AlongRows, AcrossRows };
  /// The four matrices with this corner, as the `a` of `mma`. `thread` is the number in the warp.
  /// Bytes must have k along the rows.
  Reg load_a(const Index& row, const Index& column, const Index& thread, Depth depth) const;
  /// Likewise, as the `b` of two: lanes 0 and 1 for the first 8 columns, and 2 and 3 for the rest.
  Reg load_b(const Index& row, const Index& column, const Index& thread, Depth depth) const;

 private:
  int piece() const { return kAccessBytes / size_of(start_.dtype()); }
  Reg load_square(const Index& row, const Index& column, const Index& thread, bool down_first,
                  bool transposed) const;

  Frame& frame_;
  Pointer start_;
  int rows_, columns_;
};

}  // namespace detc::cuda
