#pragma once

#include <vector>

#include "backend/emit/frame.h"

namespace detc {

/// Emits a kernel's expressions at one position, each once, for a scalar or for a vector. This is
/// the only place where elements are computed: schedules choose where and when, never what.
///
/// The position has an index per axis, and `lanes(width)` in one of them makes values vectors. A
/// value that is the same in all lanes stays a scalar. A position may run past an extent: nothing
/// is loaded or stored there, and values are unspecified.
class Elements {
 public:
  /// Takes values from `outer` where it has them, so its code must have run before this one's.
  Elements(Frame& frame, Position position, const Elements* outer = nullptr);

  /// Declares that the first `count` lanes lie within their axis, and that the others do not.
  Elements limit_lanes(const Size& count) &&;

  int width() const { return width_; }
  Frame& frame() const { return frame_; }
  const Position& position() const { return position_; }
  /// Whether the position lies within the extents of these axes. Undefined if it always does.
  Reg in_range(uint64_t axes) const;

  Reg operator[](ExprId id);
  /// At full width, with `fill` wherever the position is past the extent of `axis`.
  Reg padded(ExprId id, int axis, Reg fill);
  /// Supplies a value that the schedule has: a hero's result, or one that it kept.
  void provide(ExprId id, Reg value) { values_[id] = value; }

  void store(const Store& store);
  /// Runs all of the kernel's stores.
  void store_all();

 private:
  struct Access;

  /// One of the kernel's indices at this position.
  Index placed(const Index& index) const;
  Reg known(ExprId id) const;
  Reg emit(const Expr& expr);
  /// The terms of `index` that are the same in all lanes.
  Index uniform_part(const Index& index);
  Reg random_words(const Expr& expr);
  Access locate(int parameter, const Index& index, Reg mask);
  Reg load(const Expr& expr);
  Frame::DataReader data() {
    return [this](ExprId id) { return (*this)[id]; };
  }

  Frame& frame_;
  Position position_;
  const Elements* outer_;
  int width_ = 1;
  Reg live_lanes_;
  /// The position, with lanes that count only the live ones. Empty if all are live.
  Position live_position_;
  uint64_t lane_axes_ = 0;
  std::vector<Reg> values_;
};

}  // namespace detc
