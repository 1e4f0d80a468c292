#pragma once

#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"
#include "support/text.h"

namespace detc::test {

/// A value of a draft.
struct Item {
  /// As a node's "inputs" has it.
  std::string text;
  DType dtype = DType::F32;
  Shape shape;
  /// How many functions lie around its definition. Constants and literals are seen everywhere.
  int depth = kEverywhere;

  static constexpr int kEverywhere = -1;
  int64_t rank() const { return std::ssize(shape); }
  bool has_type_of(const Item& other) const { return dtype == other.dtype && shape == other.shape; }
};
using Items = std::vector<Item>;

/// The parts of an entry of "functions".
struct Function {
  Items parameters;
  /// What it reads of the values around it, which it takes last and under the same names.
  Items captured;
  std::vector<std::string> nodes;
  Items results;
};

/// A random graph while it is written, as text, so that a failing one can be given to `detc`.
/// Whatever is added must be valid: a refusal is a failure.
class Draft {
 public:
  /// New inputs have up to about `elements` elements. If `ranged`, many sizes are formulas of
  /// dimensions that are ranges.
  explicit Draft(int64_t elements, bool ranged = false) : elements_(elements), ranged_(ranged) {}

  /// Runs a move, whose draws follow from the seed, and undoes it if it makes too large a value.
  void play(void (*move)(Draft&), uint64_t seed);
  /// From now on `any` gives only values of this type, which can all take each other's buffers.
  void keep_to(DType dtype, const Shape& shape) { uniform_ = Item{"", dtype, shape}; }
  bool is_uniform() const { return uniform_.has_value(); }
  /// Makes the moves write each short `scan` as a `call` for each turn. The draws stay the same.
  void write_out_scans() { writes_out_scans_ = true; }
  bool writes_out_scans() const { return writes_out_scans_; }
  /// The outputs are all values that nothing reads, and a few others.
  std::string text() const;
  const DimRanges& ranges() const { return ranges_; }
  /// Sizes for a run, which need not meet the graph's requirements. Draw 0 has the upper bounds and
  /// draw 1 the lower. The others favour those, 0, 1 and the sizes at which schedules change.
  DimValues draw_sizes(int draw);

  int64_t below(int64_t bound) { return int64_t(random_() % bound); }
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool one_in(int64_t count) { return below(count) == 0; }
  std::string flag() { return one_in(2) ? "true" : "false"; }
  template <class T>
  T choose(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  /// One of these words, which spaces separate.
  std::string word(const std::string& words);

  /// Mostly small, sometimes 0 or 1, and sometimes near a size at which schedules change.
  int64_t number(int64_t most);
  /// Likewise, or a range or a found dimension that ends near `most`.
  Size size(int64_t most);
  /// From 0 to `bound`. Now and then a number that is so only at some sizes.
  Size up_to(const Size& bound);
  Shape shape(int64_t rank);
  template <class Entries>
  Entries shuffled(Entries entries) {
    for (int64_t i = 1; i < std::ssize(entries); ++i) std::swap(entries[i], entries[below(i + 1)]);
    return entries;
  }
  /// `count` distinct axes, in any order.
  Dims axes(int64_t rank, int64_t count);
  DType dtype();

  /// An input or a constant.
  Item fresh(DType dtype, const Shape& shape);
  /// Recent values are likelier, so that moves form chains.
  Item any(int64_t least_rank = 0);
  /// Likewise, in a dtype that `op` takes.
  Item operand_of(const std::string& op, int64_t least_rank = 0);
  /// A value of this type: if possible, mostly one that is computed already. An input may have a
  /// size under another name, which only a requirement makes equal.
  Item like(DType dtype, const Shape& shape);
  /// Integers that mostly lie in [0, size).
  Item indices(const Shape& shape, const Size& size, DType dtype);
  DType index_dtype();

  /// Adds a node, and returns its first result.
  Item add(const std::string& op, const Items& inputs,
           const std::vector<std::string>& attributes = {}, int results = 1);
  /// A value that no node gives yet. A name that is not `drawn` leaves those of other values alone.
  Item new_value(DType dtype, const Shape& shape, bool drawn = true);
  /// Adds a node whose results' types the caller knows. Later moves see them once they are offered.
  void write(const std::string& op, const Items& inputs, const std::vector<std::string>& attributes,
             const Items& results);
  /// Lets later moves use the value, once a `size_of` names each size that they could not name.
  Item offer(Item item);
  /// The dimension that a `measure`, a `size_of` or a `turn` defines.
  Size found(const Item& scalar, DimRange range);
  /// Whether formulas may name all of its dimensions here.
  bool sees(const Size& size) const;

  /// What follows is in a function, until `leave`.
  void enter() { scopes_.push_back({.found_before = found_}); }
  Item parameter(DType dtype, const Shape& shape);
  Function leave(const Items& results);
  /// Returns its name. `captured` must hold the function's own.
  std::string define(const Function& function, const Items& captured);
  int depth() const { return int(scopes_.size()) - 1; }
  /// The values of the innermost function that nothing reads.
  Items unread() const;
  /// It will be no output unless something needs it.
  void forget(const Item& item) { unread_.erase(item.text); }
  /// Makes a value of the top level an output, with an alias if an input is fit for that.
  void expose(const Item& item);

 private:
  struct Scope {
    Function function;
    DimRanges found_before;
  };

  Item any_of_type(const Item& type);
  void read(const Item& item);
  bool has_found(const Shape& shape) const;
  Item cut_down(const Item& item, const Shape& shape);
  std::vector<ValueType> types_of(const std::string& op, const Items& inputs,
                                  const std::vector<std::string>& attributes, int results) const;
  Item declare_input(DType dtype, const Shape& shape, const std::string& more);
  Item declare_constant(DType dtype, const Shape& shape, const Dims& numbers);
  Size dimension(int64_t most);
  Size twin_of(const Size& size);

  int64_t elements_;
  bool ranged_;
  std::optional<Item> uniform_;
  bool writes_out_scans_ = false;
  DimRanges ranges_, found_;
  /// The dimensions that each run sets to the value of a formula of earlier ones.
  std::vector<std::pair<std::string, Size>> twins_;
  std::mt19937_64 random_;
  std::vector<std::string> inputs_, constants_, functions_;
  /// The top level, and then each function that is being written.
  std::vector<Scope> scopes_{1};
  Items items_, unaliased_inputs_;
  std::map<std::string, std::string> aliases_;
  std::set<std::string> outputs_, unread_;
  int names_ = 0, undrawn_names_ = 0;
};

/// One attribute of a node.
template <class T>
std::string entry(const std::string& key, const T& value) {
  return cat('\'', key, "': ", value);
}
inline std::string entry(const std::string& key, const Dims& values) {
  return entry(key, cat('[', join(values), ']'));
}
inline std::string size_json(const Size& size) {
  return size.is_fixed() ? cat(size) : cat('\'', size, '\'');
}
inline std::string entry(const std::string& key, const Size& size) {
  return entry(key, size_json(size));
}
inline std::string entry(const std::string& key, const Shape& sizes) {
  std::vector<std::string> texts;
  for (const Size& size : sizes) texts.push_back(size_json(size));
  return entry(key, cat('[', join(texts), ']'));
}
inline std::string entry(const std::string& key, DType dtype) {
  return entry(key, cat('\'', dtype, '\''));
}

}  // namespace detc::test
