#include "e2e/properties/draft.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "common/graphs.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/op_table.h"

namespace detc::test {
namespace {

struct TooLarge {};

}  // namespace

void Draft::play(void (*move)(Draft&), uint64_t seed) {
  const Draft before = *this;
  random_.seed(seed);
  try {
    move(*this);
  } catch (const TooLarge&) {
    *this = before;
  }
}

std::string Draft::text() const {
  std::set<std::string> outputs = outputs_;
  outputs.insert(unread_.begin(), unread_.end());
  return text_with({outputs.begin(), outputs.end()});
}

std::string Draft::text_with(const std::vector<std::string>& outputs) const {
  std::string text =
      cat("{'inputs': [\n", join(inputs_, ",\n"), "],\n'constants': [\n", join(constants_, ",\n"),
          "],\n'nodes': [\n", join(nodes_, ",\n"), "],\n'outputs': [", join(outputs), "]}");
  std::ranges::replace(text, '\'', '"');
  return text;
}

std::string Draft::word(const std::string& words) {
  std::istringstream stream(words);
  const std::vector<std::string> all(std::istream_iterator<std::string>(stream), {});
  return all[below(std::ssize(all))];
}

int64_t Draft::size(int64_t most) {
  if (one_in(60)) return 0;
  most = std::max<int64_t>(most, 1);
  if (one_in(2)) return between(1, std::min<int64_t>(most, 6));
  if (one_in(3)) return between(1, most);
  int64_t power = choose({8, 16, 32, 64, 256, 1024, 16384, 65536});
  while (power > most) power /= 2;
  return std::max<int64_t>(1, power + choose({-1, 0, 0, 1}));
}

Dims Draft::shape(int64_t rank) {
  Dims sizes;
  for (int64_t left = elements_; std::ssize(sizes) < rank;) {
    // The last axis drawn often takes what the others left, or large tensors would be rare.
    const bool fills = std::ssize(sizes) == rank - 1 && left > 1 && one_in(2);
    sizes.push_back(fills ? between(left / 2, left) : size(left));
    left /= std::max<int64_t>(sizes.back(), 1);
  }
  return shuffled(sizes);
}

Dims Draft::shuffled(Dims entries) {
  for (int64_t i = 1; i < std::ssize(entries); ++i) std::swap(entries[i], entries[below(i + 1)]);
  return entries;
}

Dims Draft::axes(int64_t rank, int64_t count) {
  Dims all = shuffled(axis_range(0, rank));
  all.resize(count);
  return all;
}

DType Draft::dtype() { return one_in(3) ? DType::F32 : kDTypes[below(std::ssize(kDTypes))]; }

DType Draft::index_dtype() {
  using enum DType;
  return choose({I32, I32, I32, I64, I64, I8, I16, U8, U16, U32, U64});
}

Item Draft::declare_input(DType dtype, const Dims& shape, const std::string& more) {
  if (product(shape) > 8 * elements_) throw TooLarge{};
  const Item item{cat("'x", names_++, '\''), dtype, shape};
  inputs_.push_back(cat("{'name': ", item.text, ", ", entry("dtype", dtype), ", ",
                        entry("shape", shape), more, '}'));
  return item;
}

Item Draft::declare_constant(DType dtype, const Dims& shape, const Dims& numbers) {
  const Item item{cat("'c", names_++, '\''), dtype, shape};
  constants_.push_back(
      cat("{'name': ", item.text, ", ", entry("dtype", dtype), ", ", entry("shape", shape), ", ",
          numbers.size() == 1 ? entry("value", numbers[0]) : entry("value", numbers), '}'));
  return item;
}

Item Draft::fresh(DType dtype, const Dims& shape) {
  constexpr int64_t kLongestList = 300;
  const int64_t elements = product(shape);
  if (dtype == DType::Bool || elements > kLongestList || !one_in(5)) {
    return items_.emplace_back(declare_input(dtype, shape, ""));
  }
  Dims numbers(one_in(3) ? 1 : elements);
  for (int64_t& number : numbers) number = between(is_unsigned(dtype) ? 0 : -2, 5);
  return declare_constant(dtype, shape, numbers);
}

Item Draft::any(int64_t least_rank) {
  for (int attempt = 0; attempt < 4 && !items_.empty() && !one_in(25); ++attempt) {
    const Item& item = one_in(4) ? items_[below(std::ssize(items_))] : items_.back();
    if (item.rank() >= least_rank) return item;
  }
  const DType type = dtype();
  return fresh(type, shape(std::max(least_rank, choose<int64_t>({0, 1, 1, 2, 2, 2, 3, 3, 4}))));
}

Item Draft::operand_of(const std::string& op, int64_t least_rank) {
  const Item x = any(least_rank);
  DType wanted = x.dtype;
  while (!contains(find_op(op).domain, wanted)) wanted = dtype();
  return wanted == x.dtype ? x : add("convert", {x}, {entry("dtype", wanted)});
}

Item Draft::like(DType dtype, const Dims& shape) {
  std::vector<Item> fitting;
  std::ranges::copy_if(items_, std::back_inserter(fitting),
                       [&](const Item& item) { return product(item.shape) == product(shape); });
  if (fitting.empty() || one_in(4)) return fresh(dtype, shape);
  Item item = fitting[below(std::ssize(fitting))];
  if (item.shape != shape) item = add("reshape", {item}, {entry("shape", shape)});
  return item.dtype == dtype ? item : add("convert", {item}, {entry("dtype", dtype)});
}

Item Draft::indices(const Dims& shape, int64_t size, DType dtype) {
  constexpr int64_t kLongestList = 60;
  if (one_in(6)) return like(dtype, shape);
  const int64_t low = is_signed(dtype) ? -1 : 0;
  const int64_t high = std::min(size, size_of(dtype) == 1 ? int64_t{120} : int64_t{30'000}) + 1;
  if (!shape.empty() && one_in(8)) {
    return add(
        "iota", {},
        {entry("dtype", dtype), entry("shape", shape), entry("axis", below(std::ssize(shape)))});
  }
  if (product(shape) > kLongestList || !one_in(4)) {
    return declare_input(dtype, shape, ", " + entry("range", Dims{low, high}));
  }
  // Known indices, which often count up.
  const int64_t first = below(3), step = below(3);
  Dims numbers(product(shape));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = step == 0 ? between(low, high) : first + i * step;
  }
  return declare_constant(dtype, shape, numbers);
}

Item Draft::add(const std::string& op, const std::vector<Item>& inputs,
                const std::vector<std::string>& attributes, int results) {
  std::vector<std::string> operands, names;
  for (const Item& input : inputs) {
    operands.push_back(input.text);
    unread_.erase(input.text);
  }
  while (std::ssize(names) < results) names.push_back(cat("'v", names_++, '\''));
  nodes_.push_back(node(results == 1 ? cat('v', names_ - 1) : cat('[', join(names), ']'), op,
                        join(operands), join(attributes)));
  const Graph graph = graph_of(text_with(names));
  for (int i = 0; i < results; ++i) {
    const TensorType& type = graph.outputs[i].type;
    if (type.elements() > 4 * elements_ || type.rank() > 6) throw TooLarge{};
    items_.push_back({names[i], type.dtype, type.shape});
    (one_in(8) ? outputs_ : unread_).insert(names[i]);
  }
  return items_[items_.size() - results];
}

}  // namespace detc::test
