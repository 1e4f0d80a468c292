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

/// Formulas of formulas grow quickly.
constexpr size_t kLongestType = 160;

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
  std::vector<std::string> dims;
  for (const auto& [name, range] : ranges_) {
    dims.push_back(entry(name, cat("{'min': ", range.low, ", 'max': ", range.high, '}')));
  }
  std::string text = cat("{'dims': {", join(dims), "},\n'inputs': [\n", join(inputs_, ",\n"),
                         "],\n'constants': [\n", join(constants_, ",\n"), "],\n'nodes': [\n",
                         join(nodes_, ",\n"), "],\n'outputs': [", join(outputs), "]}");
  std::ranges::replace(text, '\'', '"');
  return text;
}

std::string Draft::word(const std::string& words) {
  std::istringstream stream(words);
  const std::vector<std::string> all(std::istream_iterator<std::string>(stream), {});
  return all[below(std::ssize(all))];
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

Item Draft::declare_input(DType dtype, const Shape& shape, const std::string& more) {
  if (product(shape.high()) > 8 * elements_) throw TooLarge{};
  const Item item{cat("'x", names_++, '\''), dtype, shape};
  inputs_.push_back(cat("{'name': ", item.text, ", ", entry("dtype", dtype), ", ",
                        entry("shape", shape), more, '}'));
  return item;
}

Item Draft::declare_constant(DType dtype, const Shape& shape, const Dims& numbers) {
  const Item item{cat("'c", names_++, '\''), dtype, shape};
  constants_.push_back(
      cat("{'name': ", item.text, ", ", entry("dtype", dtype), ", ", entry("shape", shape), ", ",
          numbers.size() == 1 ? entry("value", numbers[0]) : entry("value", numbers), '}'));
  return item;
}

Item Draft::fresh(DType dtype, const Shape& shape) {
  constexpr int64_t kLongestList = 300;
  const int64_t elements = product(shape.high());
  if (dtype == DType::Bool || elements > kLongestList || !one_in(5)) {
    return items_.emplace_back(declare_input(dtype, shape, ""));
  }
  Dims numbers(one_in(3) || !shape.is_fixed() ? 1 : elements);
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

Item Draft::like(DType dtype, const Shape& shape) {
  std::vector<Item> fitting;
  std::ranges::copy_if(items_, std::back_inserter(fitting),
                       [&](const Item& item) { return product(item.shape) == product(shape); });
  if (ranged_ && !shape.empty() && one_in(16)) {
    const int64_t axis = below(std::ssize(shape));
    return fresh(dtype, with_entry(shape, axis, twin_of(shape[axis])));
  }
  if (fitting.empty() || one_in(4)) return fresh(dtype, shape);
  Item item = fitting[below(std::ssize(fitting))];
  if (item.shape != shape) item = add("reshape", {item}, {entry("shape", shape)});
  return item.dtype == dtype ? item : add("convert", {item}, {entry("dtype", dtype)});
}

Item Draft::indices(const Shape& shape, const Size& size, DType dtype) {
  constexpr int64_t kLongestList = 60;
  if (one_in(6)) return like(dtype, shape);
  const int64_t low = is_signed(dtype) ? -1 : 0;
  const Size high = clamp(size, 0, size_of(dtype) == 1 ? 120 : 30'000) + 1;
  if (!shape.empty() && one_in(8)) {
    return add(
        "iota", {},
        {entry("dtype", dtype), entry("shape", shape), entry("axis", below(std::ssize(shape)))});
  }
  if (!shape.is_fixed() || product(shape.high()) > kLongestList || !one_in(4)) {
    return declare_input(dtype, shape, ", " + entry("range", Shape{low, high}));
  }
  // Known indices, which often count up.
  const int64_t first = below(3), step = below(3);
  Dims numbers(product(shape.fixed()));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = step == 0 ? between(low, high.high()) : first + i * step;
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
  const Graph graph = graph_of(text_with(names), {.ranges = ranges_});
  for (int i = 0; i < results; ++i) {
    const ValueType& type = graph.nodes[graph.results[i]].type;
    if (type.high().elements() > 4 * elements_ || type.rank() > 6) throw TooLarge{};
    if (to_string(type).size() > kLongestType) throw TooLarge{};
    items_.push_back({names[i], type.dtype, type.shape});
    (one_in(8) ? outputs_ : unread_).insert(names[i]);
  }
  return items_[items_.size() - results];
}

}  // namespace detc::test
