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

std::string list(const Items& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(item.text);
  return join(texts);
}

std::string dims_json(const DimRanges& ranges) {
  std::vector<std::string> dims;
  for (const auto& [name, range] : ranges) {
    dims.push_back(entry(name, cat("{'min': ", range.low, ", 'max': ", range.high, '}')));
  }
  return cat('{', join(dims), '}');
}

std::string declaration(const Item& item, const std::string& more) {
  return cat("{'name': ", item.text, ", ", entry("dtype", item.dtype), ", ",
             entry("shape", item.shape), more, '}');
}

std::string node_json(const std::string& op, const Items& inputs,
                      const std::vector<std::string>& attributes, const Items& results) {
  const std::string names = list(results);
  return node(results.size() == 1 ? names.substr(1, names.size() - 2) : cat('[', names, ']'), op,
              list(inputs), join(attributes));
}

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
  std::set<std::string> names = outputs_;
  names.insert(unread_.begin(), unread_.end());
  std::vector<std::string> outputs;
  for (const std::string& name : names) {
    const auto alias = aliases_.find(name);
    outputs.push_back(
        alias == aliases_.end() ? name : cat("{'name': ", name, ", 'alias': ", alias->second, '}'));
  }
  std::string text =
      cat("{'dims': ", dims_json(ranges_), ",\n'inputs': [\n", join(inputs_, ",\n"),
          "],\n'constants': [\n", join(constants_, ",\n"), "],\n'functions': {\n",
          join(functions_, ",\n"), "},\n'nodes': [\n", join(scopes_[0].function.nodes, ",\n"),
          "],\n'outputs': [", join(outputs), "]}");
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
  if (has_found(shape)) return cut_down(declare_input(dtype, shape.high(), more), shape);
  const Item item{cat("'x", names_++, '\''), dtype, shape, 0};
  inputs_.push_back(declaration(item, more));
  return unaliased_inputs_.emplace_back(item);
}

Item Draft::declare_constant(DType dtype, const Shape& shape, const Dims& numbers) {
  if (has_found(shape)) return cut_down(declare_constant(dtype, shape.high(), numbers), shape);
  const Item item{cat("'c", names_++, '\''), dtype, shape};
  constants_.push_back(declaration(
      item, ", " + (numbers.size() == 1 ? entry("value", numbers[0]) : entry("value", numbers))));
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

Item Draft::any_of_type(const Item& type) {
  Items alike;
  std::ranges::copy_if(items_, std::back_inserter(alike),
                       [&](const Item& item) { return item.has_type_of(type); });
  const int64_t count = std::ssize(alike);
  if (count == 0 || one_in(4 * count)) return fresh(type.dtype, type.shape);
  return alike[count - 1 - below(one_in(4) ? count : std::min<int64_t>(count, 3))];
}

Item Draft::any(int64_t least_rank) {
  if (uniform_) return any_of_type(*uniform_);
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
  if (ranged_ && !shape.empty() && !has_found(shape) && one_in(16)) {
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
    const Shape range = {low, has_found({high}) ? high.high() : high};
    return declare_input(dtype, shape, ", " + entry("range", range));
  }
  // Known indices, which often count up.
  const int64_t first = below(3), step = below(3);
  Dims numbers(product(shape.fixed()));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = step == 0 ? between(low, high.high()) : first + i * step;
  }
  return declare_constant(dtype, shape, numbers);
}

/// Reads a graph of this one node, in which found dimensions are ranges.
std::vector<ValueType> Draft::types_of(const std::string& op, const Items& inputs,
                                       const std::vector<std::string>& attributes,
                                       int results) const {
  std::set<std::string> declared;
  for (const Item& input : inputs) {
    if (input.text.starts_with('\'')) declared.insert(declaration(input, ""));
  }
  Items names(results);
  for (int i = 0; i < results; ++i) names[i].text = cat("'result", i, '\'');
  DimRanges ranges = ranges_;
  ranges.insert(found_.begin(), found_.end());
  const Graph graph =
      graph_of(cat("{'dims': ", dims_json(ranges), ", 'inputs': [", join(declared), "], 'nodes': [",
                   node_json(op, inputs, attributes, names), "], 'outputs': [", list(names), "]}"),
               {.ranges = ranges});
  std::vector<ValueType> types;
  types.reserve(results);
  for (const NodeId result : graph.results) types.push_back(graph.nodes[result].type);
  return types;
}

Item Draft::add(const std::string& op, const Items& inputs,
                const std::vector<std::string>& attributes, int results) {
  Items made;
  for (const ValueType& type : types_of(op, inputs, attributes, results)) {
    made.push_back(new_value(type.dtype, type.shape));
  }
  write(op, inputs, attributes, made);
  for (Item& item : made) item = offer(item);
  return made[0];
}

Item Draft::new_value(DType dtype, const Shape& shape, bool drawn) {
  return {drawn ? cat("'v", names_++, '\'') : cat("'w", undrawn_names_++, '\''), dtype, shape,
          depth()};
}

void Draft::read(const Item& item) {
  unread_.erase(item.text);
  if (item.depth == Item::kEverywhere || item.depth == depth()) return;
  Items& captured = scopes_.back().function.captured;
  if (std::ranges::count(captured, item.text, &Item::text) == 0) captured.push_back(item);
}

void Draft::write(const std::string& op, const Items& inputs,
                  const std::vector<std::string>& attributes, const Items& results) {
  for (const Item& input : inputs) read(input);
  scopes_.back().function.nodes.push_back(node_json(op, inputs, attributes, results));
}

Item Draft::offer(Item item) {
  const ValueType type{item.dtype, item.shape};
  if (type.high().elements() > 4 * elements_ || type.rank() > 6) throw TooLarge{};
  if (to_string(type).size() > kLongestType) throw TooLarge{};
  for (int64_t axis = 0; axis < item.rank(); ++axis) {
    Size& size = item.shape[axis];
    if (sees(size)) continue;
    const Item scalar = new_value(DType::I64, {});
    write("size_of", {item}, {entry("axis", axis)}, {scalar});
    size = found(scalar, {std::max<int64_t>(size.low(), 0), size.high()});
  }
  (one_in(8) && depth() == 0 ? outputs_ : unread_).insert(item.text);
  return items_.emplace_back(item);
}

Size Draft::found(const Item& scalar, DimRange range) {
  const std::string name = scalar.text.substr(1, scalar.text.size() - 2);
  range.high = std::max(range.high, range.low + 1);
  return Size::dim(name, found_[name] = range);
}

bool Draft::sees(const Size& size) const {
  return std::ranges::all_of(size.dims(), [&](const auto& dim) {
    return ranges_.contains(dim.first) || found_.contains(dim.first);
  });
}

bool Draft::has_found(const Shape& shape) const {
  return std::ranges::any_of(shape, [&](const Size& size) {
    return std::ranges::any_of(size.dims(),
                               [&](const auto& dim) { return found_.contains(dim.first); });
  });
}

/// No input or constant can have a found size.
Item Draft::cut_down(const Item& item, const Shape& shape) {
  return add("slice", {item}, {entry("start", Shape(shape.size(), 0)), entry("stop", shape)});
}

Item Draft::parameter(DType dtype, const Shape& shape) {
  Item item = offer(new_value(dtype, shape));
  forget(item);
  return scopes_.back().function.parameters.emplace_back(item);
}

Function Draft::leave(const Items& results) {
  for (const Item& result : results) read(result);
  for (const Item& item : unread()) forget(item);
  std::erase_if(items_, [&](const Item& item) { return item.depth == depth(); });
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  found_ = std::move(scope.found_before);
  scope.function.results = results;
  return scope.function;
}

std::string Draft::define(const Function& function, const Items& captured) {
  std::string name = cat("'f", functions_.size(), '\'');
  functions_.push_back(cat(name, ": {'inputs': [", list(joined(function.parameters, captured)),
                           "], 'nodes': [\n  ", join(function.nodes, ",\n  "), "],\n  'outputs': [",
                           list(function.results), "]}"));
  return name;
}

Items Draft::unread() const {
  Items items;
  std::ranges::copy_if(items_, std::back_inserter(items), [&](const Item& item) {
    return item.depth == depth() && unread_.contains(item.text);
  });
  return items;
}

void Draft::expose(const Item& item) {
  if (depth() > 0) return;
  outputs_.insert(item.text);
  unaliased_inputs_ = shuffled(unaliased_inputs_);
  const auto input = std::ranges::find_if(
      unaliased_inputs_, [&](const Item& other) { return item.has_type_of(other); });
  if (input == unaliased_inputs_.end() || !aliases_.emplace(item.text, input->text).second) return;
  unaliased_inputs_.erase(input);
}

}  // namespace detc::test
