#pragma once

#include "backend/emit/elements.h"
#include "backend/heroes/extents.h"

// What the scatter schedules of all targets share.
namespace detc {

/// A scatter's operands, which are also its kernel's axes.
enum class ScatterOperand : uint8_t { Initial, Updates, Slots, Order };

/// The operand's elements from `first` on: `count` of them, in a vector that may be wider.
Reg read(Frame& frame, ScatterOperand operand, const Index& first, const Size& count = 1);

/// The extents of a RowScatter.
struct RowShape {
  Size batches, rows, columns, updates;

  explicit RowShape(const Kernel& kernel);
};

/// The arithmetic of a scatter. Terms are held in `wide()`, until a slot is finished.
class Combiner {
 public:
  explicit Combiner(const Kernel& kernel);

  DType wide() const { return wide_; }
  bool replaces() const { return combine_ == Combine::Set; }
  /// Whether the grouping of terms can show in the result.
  bool rounds() const;
  Reg term(Reg element) const { return convert(element, wide_); }
  /// A term that changes no bit.
  Reg neutral() const;
  Reg join(Reg earlier, Reg later) const;
  Reg finish(Reg total) const;

 private:
  Combine combine_;
  DType dtype_, wide_;
};

/// How many chains lie above the runs of a slot that gets this many updates.
int upper_levels(int64_t updates);

/// A block of the result that one thread owns, and to which it applies updates in their order.
/// The result is taken as rows of `row_length` elements.
class OwnedSlots {
 public:
  struct Block {
    Size row_length = 1;
    /// The most rows, the columns, and the most updates of the block.
    Size rows = 1, columns = 1, updates = 0;
    int64_t vector_width = 1;
    /// The block has every such row of the result.
    int64_t row_step = 1;
  };

  /// The memory that a block needs: a multiple of kScratchAlignment.
  static Size bytes(const Kernel& kernel, const Block& shape);

  /// Takes the operand's rows [first, last), from `column` on.
  OwnedSlots(Frame& frame, const Block& shape, Pointer memory, Reg first, Reg last, Index column);
  /// Applies the updates from element `source` on to a row, which is counted from `first`.
  void update(Reg row, const Index& source) const;
  /// Likewise with the terms that `terms` gives for each piece of the row.
  void update(Reg row,
              const std::function<Reg(const Index& column, const Size& count)>& terms) const;
  const Block& shape() const { return shape_; }
  /// What an update of the row reads and writes. Any row may be asked for.
  Pointer memory_of(Reg row) const;
  void finish() const;

 private:
  /// Offsets and strides in bytes. See scatter.cpp.
  struct Layout {
    DType counter = DType::U32;
    int levels = 0;
    Size total_stride, tallies, tally_stride;
    Size records, record_stride, level_stride, bytes;
  };
  static Layout layout_of(const Kernel& kernel, const Block& shape);

  using Piece = std::function<void(const Index& column, const Size& count)>;
  void for_each_piece(const Piece& visit) const;
  void for_each_row(const std::function<void(Reg row)>& visit) const;
  Index element(Reg row, const Index& column) const;
  Reg initial(Reg row, const Index& column, const Size& count) const;
  void write(Reg row, const Index& column, const Size& count, Reg value) const;
  /// In the block's memory: item `number` of an array.
  Pointer item(const Size& offset, const Size& stride, Reg number) const;
  Pointer totals(Reg row) const;
  Pointer tally(Reg row) const;
  Pointer runs(Reg record) const;
  Pointer level(Reg record, int number) const;
  void count_update(Reg row) const;
  Reg open_record() const;
  void close_run(Reg row, Reg record) const;
  void carry(Pointer from, Pointer to) const;
  void start_row(Reg row) const;
  void finish_row(Reg row) const;

  Frame& frame_;
  Block shape_;
  Combiner combiner_;
  Layout layout_;
  Pointer memory_;
  Reg first_, last_;
  Index column_;
  Variable records_;
};

/// A Scatter that was not expanded: one thread applies one element after another.
Schedule schedule_plain_scatter(const Kernel& kernel);

}  // namespace detc
