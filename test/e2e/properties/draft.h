#pragma once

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

  int64_t rank() const { return std::ssize(shape); }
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
  /// Likewise, or a range that ends near `most`.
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
  Item add(const std::string& op, const std::vector<Item>& inputs,
           const std::vector<std::string>& attributes = {}, int results = 1);

 private:
  Item declare_input(DType dtype, const Shape& shape, const std::string& more);
  Item declare_constant(DType dtype, const Shape& shape, const Dims& numbers);
  std::string text_with(const std::vector<std::string>& outputs) const;
  Size dimension(int64_t most);
  Size twin_of(const Size& size);

  int64_t elements_;
  bool ranged_;
  DimRanges ranges_;
  /// The dimensions that each run sets to the value of a formula of earlier ones.
  std::vector<std::pair<std::string, Size>> twins_;
  std::mt19937_64 random_;
  std::vector<std::string> inputs_, constants_, nodes_;
  std::vector<Item> items_;
  std::set<std::string> outputs_, unread_;
  int names_ = 0;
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
