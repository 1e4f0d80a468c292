#pragma once

#include <vector>

#include "backend/emit/frame.h"

namespace detc::cuda {

/// Threads that work together: a warp, or the whole block.
struct Crew {
  /// The thread's number in its block, and the block's size.
  Index thread;
  int threads;
  int size;

  Index member() const { return thread % size; }
  Index number() const { return thread / size; }
  void barrier() const;
};

/// Adjacent elements of a parameter, and their image in shared memory. Wherever they start, a crew
/// moves whole sectors as 16-byte vectors, and the two sectors at the ends element by element. So
/// it touches each sector once, and no other element.
class SharedSpan {
 public:
  /// Up to `capacity` elements, from element `first` on. The image has room for its bound.
  SharedSpan(Frame& frame, const Crew& crew, int parameter, const Index& first,
             const Size& capacity, const Frame::DataReader& data);

  /// Leaves out the elements at which the bound fails, if its index grows by one with each.
  void keep_within(const Bound& bound, const Frame::DataReader& data);
  /// Leaves out all of them, unless the condition is true or undefined.
  void keep_if(Reg condition);

  /// Starts the loads, which `deposit` then puts into the image. What is left out becomes zero.
  void fetch();
  void deposit() const;
  /// Writes the image to the parameter.
  void flush() const;

  /// The offset counts from `first`, is below the capacity, and may have lanes.
  Reg get(const Index& offset) const;
  void put(const Index& offset, Reg value) const;

 private:
  /// What one thread moves at once. `place` counts elements in the image.
  struct Piece {
    Reg place;
    /// Whether the thread has this piece, and whether it is also part of the span.
    Reg owned, inside;
    bool is_vector;
  };
  std::vector<Piece> pieces() const;
  static Reg read(Pointer origin, const Piece& piece);
  static void write(Pointer origin, const Piece& piece, Reg value);

  Frame& frame_;
  Crew crew_;
  int64_t capacity_;
  /// Elements in a sector, and those that lie before the first one in its sector.
  int sector_;
  Index skew_;
  /// Where that sector starts, in global and in shared memory.
  Pointer origin_, image_;
  /// The offsets that are kept, as `i32`.
  Reg low_, high_;
  std::vector<Variable> fetched_;
};

}  // namespace detc::cuda
