#pragma once

#include "backend/heroes/extents.h"

// What the schedules of ArgSort and TopK share. Both put records in ascending order of an unsigned
// key, keep equal keys in the order of their indices, and write the first indices of each row.
namespace detc {

/// How a key and an index are packed. A radix sort drops the bits that it has used, so its records
/// shrink from pass to pass.
struct RecordFormat {
  int key_bits = 0;
  int index_bits = 0;

  /// Whether the index needs a `u32` of its own beside the word.
  bool is_split() const { return key_bits + index_bits > 64; }
  DType word() const { return key_bits + index_bits > 32 ? DType::U64 : DType::U32; }
  DType key() const { return key_bits > 32 ? DType::U64 : DType::U32; }
  int bytes() const { return size_of(word()) + (is_split() ? 4 : 0); }
  bool operator==(const RecordFormat&) const = default;
};

/// The bits that number `count` things.
int bits_to_count(int64_t count);
/// The narrowest digit that sorts `key_bits` in as few passes as one of `most` bits.
int digit_bits_for(int key_bits, int most);

/// A key and its index in the row, or a vector of them.
struct Record {
  RecordFormat format;
  Reg word;
  Reg split_index;

  static Record pack(RecordFormat format, Reg key, Reg index);
  /// Has the largest key and index, so it sorts after all records that start before it.
  static Record padding(RecordFormat format);

  Reg key() const;
  /// A `u32`.
  Reg index() const;
  /// The key's `bits` bits from bit `first` up, as a `u32`.
  Reg digit(int bits, Reg first = {}) const;
  /// By key, and then by index.
  Reg precedes(const Record& other) const;
};

/// One list of records for each of the operand's rows, as one step hands them to the next.
struct Lists {
  enum class Place : uint8_t { Operand, Workspace, Result };
  Place place = Place::Operand;
  RecordFormat format;
  Size rows, length;
  /// The distance between rows: the length, without what `up_to` says of it.
  Size pitch = length;
  /// In the workspace, in bytes.
  int64_t offset = 0;

  /// Refuses rows that are too long.
  static Lists operand(const Kernel& kernel);
  static Lists result(const Kernel& kernel);
  /// The same lists, for code that runs only where none is longer than `longest`.
  Lists up_to(int64_t longest) const;
};

/// Adds `bytes` to the schedule's workspace, and returns their offset.
int64_t reserve_workspace(Schedule& schedule, int64_t bytes);
/// New lists in the workspace, with the rows and format of `like`. Together they never have more
/// than `most_records`, for a caller that knows better than the bounds of rows and length.
Lists reserve_lists(Schedule& schedule, const Lists& like, const Size& length,
                    int64_t most_records = INT64_MAX);

/// A stable sort of `from` into `to` by the lowest bits of the keys.
struct RadixPass {
  Lists from, to;
  int bits;
};
/// The passes that sort `from` into `to`, through the workspace.
std::vector<RadixPass> plan_radix_passes(Schedule& schedule, const Lists& from, const Lists& to,
                                         int most_bits);

/// One list, while a task's code is emitted.
class List {
 public:
  List(Frame& frame, const Lists& lists, const Index& row);
  /// A new one in the task's scratch memory.
  List(Frame& frame, RecordFormat format, const Size& length);

  RecordFormat format() const { return format_; }
  const Size& length() const { return length_; }
  /// The same scratch memory, for records that are no larger.
  List as(RecordFormat format) const;
  /// The same list, for code that runs only where it is no longer than `longest`.
  List up_to(int64_t longest) const;

  /// `position` lies in the list, and may count lanes.
  Record read(const Index& position) const;
  /// Padding, if the scalar `position` is past the end.
  Record read_padded(const Index& position) const;
  /// Keeps as many of the key's high bits as the format has. Does nothing if a scalar
  /// `position` is past the end. One that counts lanes lies in the list.
  void write(const Index& position, const Record& record) const;

 private:
  Frame& frame_;
  Lists::Place place_ = Lists::Place::Workspace;
  RecordFormat format_;
  Size length_;
  Index first_;
  Pointer words_, split_indices_;
};

}  // namespace detc
