#pragma once

#include "backend/emit/frame.h"

namespace detc::cuda {

/// A block's results, of 32 bits each, in shared memory. They enter as the fragments of `mma` and
/// leave as vectors along the rows, and neither way has a bank conflict.
class ResultTile {
 public:
  /// `columns` is a power of two from 16 on.
  ResultTile(Frame& frame, Pointer start, int columns)
      : frame_(frame), start_(start), columns_(columns) {}

  /// Stores 2 or 4 neighbours. Four threads fill 8 or 16 columns, and the next four the next row's.
  void put(const Index& row, const Index& column, Reg neighbours) const {
    store(at(row, column), neighbours);
  }
  /// Up to 8 neighbours, from a multiple of `width` on.
  Reg get(const Index& row, const Index& column, int width) const;

 private:
  Pointer at(const Index& row, const Index& column) const;

  Frame& frame_;
  Pointer start_;
  int columns_;
};

}  // namespace detc::cuda
