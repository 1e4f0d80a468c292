#include <doctest/doctest.h>

#include <random>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/axes.h"
#include "opt/independence/independence.h"
#include "support/error.h"

// Random graphs that keep coming close to mixing the slices along n. Wherever the analysis says
// that they do not, the interpreter must give each slice the bits that it has alone.
namespace detc::test {
namespace {

const DimRanges kRanges = {{"n", {1, 5}}, {"s", {1, 3}}};
constexpr std::string_view kInputs =
    "a i32[n,s,2] b i32[n,3] c i32[2,n] d i32[2*n,s] flat i32[2*n*s] e i32[n] table i32[5,3] k "
    "i32[]";

struct Item {
  std::string name;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
};

std::string json(const Size& size) { return size.is_fixed() ? cat(size) : cat('\'', size, '\''); }

std::string list(const Shape& sizes) {
  std::vector<std::string> texts;
  for (const Size& size : sizes) texts.push_back(json(size));
  return cat('[', join(texts), ']');
}

std::string names_of(const std::vector<Item>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) names.push_back(cat('\'', item.name, '\''));
  return join(names);
}

/// Every value is an `i32`, so that any can be data or an index. A move that is refused is undone.
class Generator {
 public:
  Generator(uint64_t seed, bool has_control) : random_(seed), has_control_(has_control) {
    for (const InputSpec& input : ranged_graph(kRanges, kInputs, {}, "'a'").inputs) {
      pool_.push_back({input.name, type_of(input, kRanges).shape});
    }
  }

  std::string generate(int moves) && {
    std::vector<std::string> outputs = {"'a'"};
    for (int i = 0; i < moves; ++i) {
      const std::vector<std::string> nodes = nodes_;
      const std::vector<Item> pool = pool_;
      const size_t guards = guards_;
      try {
        const Item result = has_control_ && one_in(2) ? control() : move();
        outputs.push_back(cat('\'', result.name, '\''));
        // Little is learnt from what follows a value that is mixed already.
        if (!find_dependence(graph_for(result.name), "n") || one_in(3)) pool_.push_back(result);
      } catch (const Error&) {
        nodes_ = nodes;
        pool_ = pool;
        guards_ = guards;
      }
    }
    return graph_text(kInputs, nodes_, join(outputs));
  }

 private:
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool one_in(int64_t count) { return below(count) == 0; }
  template <class T>
  T choose(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  Item any() { return pool_[std::ssize(pool_) - 1 - below(one_in(2) ? 2 : std::ssize(pool_))]; }
  Size some_size() { return choose<Size>({0, 1, 1, 2, n_, n_, s_, n_ - 1, n_ * s_}); }

  Graph graph_for(const std::string& output) const {
    return ranged_graph(kRanges, kInputs, nodes_, cat('\'', output, '\''));
  }

  Item add(std::string_view op, const std::vector<Item>& inputs,
           const std::string& attributes = {}) {
    const std::string name = cat(op, names_++);
    nodes_.push_back(node(name, op, names_of(inputs), attributes));
    return checked(name);
  }

  /// A `while` guards the size of its stack, which its count keeps within that bound.
  Item checked(const std::string& name, bool may_guard = false) {
    const Graph graph = graph_for(name);
    const ValueType& type = graph.nodes[graph.results[0]].type;
    if (may_guard) guards_ = graph.control.guards.size();
    if (!graph.requirements.empty() || graph.control.guards.size() > guards_ ||
        type.elements().high() > 2000) {
      fail("unwanted");
    }
    return {name, type.shape};
  }

  Item cast(const Item& x, std::string_view dtype = "i32") {
    return add("convert", {x}, cat("'dtype': '", dtype, '\''));
  }
  Item number(const Size& size) { return cast(add("size", {}, cat("'value': ", json(size)))); }
  Item iota(const Shape& shape, int64_t axis) {
    return add("iota", {}, cat("'dtype': 'i32', 'shape': ", list(shape), ", 'axis': ", axis));
  }
  Item reshaped(const Item& x, const Shape& shape) {
    return add("reshape", {x}, cat("'shape': ", list(shape)));
  }
  Item transposed(const Item& x, int64_t first) {
    return add("transpose", {x},
               cat("'perm': ", list(joined({first}, other_axes(x.rank(), {first})))));
  }
  Item spread(const Item& x, const Shape& shape) {
    return add("broadcast", {x}, cat("'shape': ", list(shape)));
  }
  Item like(const Shape& shape) {
    for (int i = 0; i < 8; ++i) {
      if (const Item x = any(); x.shape == shape) return x;
    }
    if (shape.empty() || one_in(3)) return spread({"k"}, shape);
    if (shape[0] != n_ || one_in(5)) return iota(shape, below(std::ssize(shape)));
    return add("broadcast", {{"e"}}, cat("'shape': ", list(shape), ", 'dims': [0]"));
  }

  /// The same elements, with their prime factors in other groups, and sometimes in another order.
  Shape regrouped(const Shape& shape) {
    Shape factors;
    for (Size size : shape) {
      for (const Size& factor : {n_, s_, Size(2), Size(3)}) {
        if (size == 0 || !divides(factor, size)) continue;
        size = size / factor;
        factors.push_back(factor);
      }
      factors.push_back(size);
    }
    if (one_in(3))
      std::swap(factors[below(std::ssize(factors))], factors[below(std::ssize(factors))]);
    Shape result;
    for (const Size& factor : factors) {
      if (result.empty() || (factor != 1 && one_in(2))) result.emplace_back(1);
      result.back() *= factor;
    }
    return result;
  }

  /// Indices of shape [n, width] into an axis of this size, which often stay in their own slice.
  Item places(const Size& size, const Size& width) {
    const Shape shape = {n_, width};
    const std::optional<Size> share = exact_quotient(size, n_);
    if (one_in(share ? 8 : 3)) return like(shape);
    if (!share) return iota(shape, one_in(4) ? 0 : 1);
    Item place = add("mul", {iota(shape, 0), number(one_in(8) ? some_size() : *share)});
    if (width == *share || one_in(2)) place = add("add", {place, iota(shape, 1)});
    if (one_in(3)) {
      const char* op = choose({"add", "sub", "minimum", "maximum"});
      place = add(op, {place, one_in(4) ? like(shape) : number(choose({size - 1, some_size()}))});
    }
    if (one_in(3)) {
      const Item holds = add(choose({"lt", "le", "gt", "ge", "eq", "ne"}),
                             {place, number(choose<Size>({0, -1, size, size - 1}))});
      place = add("select", {holds, add("add", {place, number(size)}), place});
    }
    return place;
  }

  /// A gather or a scatter, with vectors of indices into the first axes of x.
  Item lookup(const Item& x, bool scatters) {
    const int64_t length = 1 + below(std::min<int64_t>(x.rank(), 2));
    const Size width = choose<Size>({1, 2, s_});
    std::vector<Item> entries;
    entries.reserve(length);
    for (int64_t i = 0; i < length; ++i) {
      entries.push_back(reshaped(places(x.shape[i], width), {n_, width, 1}));
    }
    Item vectors = add("concat", entries, "'axis': 2");
    if (one_in(8)) vectors = add("reverse", {vectors}, cat("'axes': [", below(3), ']'));
    const std::string indexed = list(axis_range(0, length));
    const std::string windows = list(axis_range(2, 2 + x.rank() - length));
    const Shape rest = pick(x.shape, axis_range(length, x.rank()));
    if (scatters) {
      return add("scatter", {x, vectors, like(joined(Shape{n_, width}, rest))},
                 cat("'index_vector_dim': 2, 'combine': '", choose({"add", "set"}),
                     "', 'inserted_window_dims': ", indexed, ", 'scatter_dims_to_operand_dims': ",
                     indexed, ", 'update_window_dims': ", windows));
    }
    return add("gather", {x, vectors},
               cat("'index_vector_dim': 2, 'slice_sizes': ", list(joined(Shape(length, 1), rest)),
                   ", 'collapsed_slice_dims': ", indexed, ", 'start_index_map': ", indexed,
                   ", 'offset_dims': ", windows));
  }

  Item view(const Item& x, int64_t axis) {
    const Shape zeros(x.rank(), 0);
    const auto on_axis = [&](const Shape& others, const Size& entry) {
      return list(with_entry(others, axis, entry));
    };
    const Size size = x.shape[axis], part = some_size(), other = some_size();
    switch (below(11)) {
      case 0: return transposed(x, axis);
      case 1: return spread(x, joined(Shape{part}, x.shape));
      case 2:
        return add(
            "slice", {x},
            cat("'start': ", on_axis(zeros, min(part, size)), ", 'stop': ",
                on_axis(x.shape, choose({size, min(part + other, size), min(part, size - 1) + 1})),
                ", 'step': ", on_axis(Shape(x.rank(), 1), one_in(4) ? 2 : 1)));
      case 3:
        return add("concat", {x, like(one_in(2) ? x.shape : with_entry(x.shape, axis, part))},
                   cat("'axis': ", axis));
      case 4:
        return add("pad", {x, one_in(2) ? Item{"k"} : number(other)},
                   cat("'low': ", on_axis(zeros, part),
                       ", 'high': ", on_axis(zeros, one_in(2) ? -part : other)));
      case 5: return add("reverse", {x}, cat("'axes': [", axis, ']'));
      case 6:
        return add("dynamic_slice",
                   joined<std::vector<Item>>({x}, std::vector(x.rank(), Item{"k"})),
                   cat("'sizes': ", on_axis(x.shape, min(part, size))));
      case 7: return add("take", {x, one_in(2) ? any() : places(size, 2)}, cat("'axis': ", axis));
      case 8:
        return add("add", {reshaped(x, {product(x.shape)}),
                           reshaped(transposed(x, axis), {product(x.shape)})});
      default: return reshaped(x, regrouped(x.shape));
    }
  }

  Item hero(const Item& x, int64_t axis) {
    const std::string along = cat("'axis': ", axis);
    const Shape ones(x.rank(), 1);
    switch (below(8)) {
      case 0: return add(choose({"sum", "reduce_max"}), {x}, cat("'axes': [", axis, ']'));
      case 1: return add(choose({"cumsum", "argsort", "argmax"}), {x}, along);
      case 2:
        return add("dot", {x, one_in(2) ? x : any()},
                   cat("'lhs_contracting': [", axis, "], 'rhs_contracting': [", axis, ']',
                       one_in(2) ? ", 'lhs_batch': [0], 'rhs_batch': [0]" : ""));
      case 3:
        return add("reduce_window", {x},
                   cat("'combine': 'add', 'window': ", list(with_entry(ones, axis, 1 + below(2))),
                       ", 'strides': ", list(with_entry(ones, axis, 1 + below(2)))));
      case 4:
        return add("segment_sum", {x, like({x.shape[0]})},
                   cat("'num_segments': ", json(some_size())));
      case 5:
        return add("dynamic_update_slice",
                   joined<std::vector<Item>>({x, like(with_entry(x.shape, axis, 1))},
                                             std::vector(x.rank(), Item{"k"})));
      case 6: return cast(add("rng_bits", {x}, cat("'shape': ", list({some_size()}))));
      default: return one_in(2) ? attention(x) : block_dot(x);
    }
  }

  Item block_dot(const Item& x) {
    const Size columns = some_size();
    std::vector<Item> operands = {cast(x, "f32"), cast(like({columns, x.shape.back()}), "i8"),
                                  cast(like({columns, 1}), "f32")};
    if (one_in(2)) operands.push_back(cast(like({columns, 1}), "f32"));
    const std::string name = cat("block_dot", names_++);
    nodes_.push_back(
        node(name, "convert", names_of({add("block_dot", operands)}), "'dtype': 'i32'"));
    return checked(name);
  }

  Item attention(const Item& x) {
    Shape shape = x.shape;
    while (shape.size() < 4)
      shape.insert(shape.begin() + (one_in(2) ? 0 : below(std::ssize(shape) + 1)), 1);
    const Item q = cast(reshaped(x, shape), "f32");
    const Item k = one_in(2) ? q : cast(iota({shape[0], 1, 3, shape[3]}, 2), "f32");
    const Item y =
        add("attention", {q, k, k}, cat("'scale': 0.1, 'causal': ", one_in(2) ? "true" : "false"));
    return add("bitcast", {y}, "'dtype': 'i32'");
  }

  Item move() {
    const Item x = any();
    if (x.rank() == 0) return add("add", {any(), x});
    const int64_t axis = below(x.rank());
    switch (below(12)) {
      case 0: return add(choose({"add", "sub", "mul", "minimum", "xor"}), {x, like(x.shape)});
      case 1:
        return add(choose({"add", "mul", "maximum"}), {x, one_in(2) ? any() : number(some_size())});
      case 2: return lookup(x, one_in(2));
      case 3: return add("take_along_axis", {x, like(x.shape)}, cat("'axis': ", axis));
      case 4: return lookup(x, false);
      case 5: return lookup(x, true);
      case 6:
      case 7: return hero(x, axis);
      default: return view(x, axis);
    }
  }

  /// A scalar that may or may not depend on the slices.
  Item scalar(const Item& x) {
    if (one_in(3)) return number(some_size());
    const Item source = one_in(2) ? x : choose<Item>({{"k"}, {"table"}});
    return add("sum", {source});
  }
  Item flag(const Item& x) {
    return add("lt", {add("and", {scalar(x), number(3)}), number(1 + below(3))});
  }

  /// Makes moves at the top level, where each can be checked, and then makes a function of them.
  /// Its arguments are `state` and then the pool, under their own names.
  template <class Moves>
  std::string as_function(const std::vector<Item>& state, bool k_is_turn, Moves moves) {
    const std::vector<Item> pool = pool_;
    const auto first = std::ssize(nodes_);
    pool_.insert(pool_.end(), state.begin(), state.end());
    const std::vector<Item> results = moves();
    std::vector<std::string> body(nodes_.begin() + first, nodes_.end());
    nodes_.resize(first);
    pool_ = pool;
    std::vector<Item> arguments = joined(state, pool);
    if (k_is_turn) {
      std::ranges::find(arguments, "k", &Item::name)->name = "unused";
      body.insert(body.begin(),
                  {node("t", "turn", ""), node("k", "convert", "'t'", "'dtype': 'i32'")});
    }
    const std::string name = cat("function", names_++);
    nodes_.push_back(function(name, names_of(arguments), body, names_of(results)));
    return name;
  }

  /// A few moves, and the last result that has this shape.
  Item moves_to(const Shape& shape, Item fallback) {
    for (int64_t i = below(3); i >= 0; --i) {
      pool_.push_back(move());
      if (pool_.back().shape == shape) fallback = pool_.back();
    }
    return fallback;
  }

  /// The second part of the state lags a turn behind the first, so a fault may take two to show.
  Item loop(const Item& x, bool ends_on_data) {
    const Item early = add("neg", {one_in(2) ? x : spread({"k"}, x.shape)});
    const Item late = add("neg", {like(x.shape)});
    const std::string body = as_function({early, late}, one_in(2), [&] {
      const Item next = add("add", {moves_to(x.shape, late), x});
      return std::vector{next, early, pool_.back()};
    });
    std::string attributes = cat("'carried': 2, 'body': '", body, "', ");
    if (ends_on_data) {
      const auto condition = [&] { return std::vector{flag(one_in(2) ? early : late)}; };
      attributes +=
          cat("'count': 3, 'condition': '", as_function({early, late}, one_in(2), condition), '\'');
    } else {
      attributes += cat("'scanned': 0, 'length': ", json(choose<Size>({2, 3, 3, s_, n_})));
    }
    const char* op = ends_on_data ? "while" : "scan";
    const std::vector<Item> results = {
        {cat(op, names_++)}, {cat(op, names_++)}, {cat(op, names_++)}};
    nodes_.push_back(node(cat('[', names_of(results), ']'), op,
                          names_of(joined(std::vector{early, late}, pool_)), attributes));
    return checked(results[below(3)].name, true);
  }

  Item branches(const Item& x) {
    const Item condition = flag(x), own = add("neg", {x});
    const auto side = [&] {
      return as_function({own}, false,
                         [&] { return std::vector{one_in(2) ? move() : moves_to(x.shape, own)}; });
    };
    const std::string then = side(), otherwise = side();
    return add("if", joined(std::vector{condition, own}, pool_),
               cat("'then': '", then, "', 'else': '", otherwise, '\''));
  }

  /// x, repeated a number of times that is measured.
  Item repeated(const Item& x) {
    const Item times = add("measure", {add("and", {scalar(x), number(3)})}, "'max': 3");
    const Size size = Size::dim(times.name, {0, 3});
    return spread(x, joined(Shape{size}, x.shape));
  }

  Item control() {
    const Item x = any();
    switch (below(6)) {
      case 0: return repeated(x);
      case 1: return loop(x, true);
      case 2:
      case 3: return branches(x);
      default: return loop(x, false);
    }
  }

  std::mt19937_64 random_;
  bool has_control_;
  int names_ = 0;
  size_t guards_ = 0;
  Size n_ = Size::dim("n", kRanges.at("n")), s_ = Size::dim("s", kRanges.at("s"));
  std::vector<Item> pool_;
  std::vector<std::string> nodes_;
};

/// Slice `i` of `count` of a tensor that has `shape`, or all of it if it lacks the dimension.
Tensor slice_of(const Tensor& tensor, const Shape& shape, int64_t i, int64_t count) {
  const auto has_n = [](const Size& size) { return size.dims().contains("n"); };
  const int64_t axis = std::ranges::find_if(shape, has_n) - shape.begin();
  if (axis == std::ssize(shape)) return tensor;
  TensorType type = tensor.type();
  type.shape[axis] /= count;
  Tensor slice(type);
  int64_t block = 1;
  for (int64_t each = axis; each < type.rank(); ++each) block *= type.shape[each];
  for (int64_t at = 0; at < type.elements(); ++at) {
    slice.set_bits(at, tensor.bits((at / block * count + i) * block + at % block));
  }
  return slice;
}

TEST_CASE("a slice that is called independent has the bits that it has alone") {
  constexpr int64_t kSlices = 4;
  constexpr uint64_t kPlainGraphs = 400, kGraphsWithControl = 70;
  std::map<std::string, int> proved;
  for (uint64_t seed = 0; seed < kPlainGraphs + kGraphsWithControl; ++seed) {
    const bool has_control = seed >= kPlainGraphs;
    const std::string text = Generator(seed, has_control).generate(has_control ? 5 : 10);
    const Graph ranged = graph_of(text, {.ranges = kRanges});
    const auto s = static_cast<int64_t>(1 + seed % 3);
    const Graph whole = graph_of(text, {{{"n", kSlices}, {"s", s}}});
    const Graph alone = graph_of(text, {{{"n", 1}, {"s", s}}});
    const std::vector<Tensor> inputs = seeded_inputs(whole, seed, Values::Ordinary);
    const std::vector<Tensor> together = evaluate(whole, inputs);
    std::vector<std::vector<Tensor>> apart;
    for (int64_t i = 0; i < kSlices; ++i) {
      std::vector<Tensor> own = inputs;
      for (size_t j = 0; j < own.size(); ++j) {
        own[j] = slice_of(inputs[j], type_of(ranged.inputs[j], kRanges).shape, i, kSlices);
      }
      apart.push_back(evaluate(alone, own));
    }

    Graph one_output = ranged;
    for (size_t j = 0; j < ranged.outputs.size(); ++j) {
      one_output.outputs = {ranged.outputs[j]};
      one_output.results = {ranged.results[j]};
      if (find_dependence(one_output, "n")) continue;
      const std::string& name = ranged.outputs[j].name;
      ++proved[name.substr(0, name.find_first_of("0123456789"))];
      for (int64_t i = 0; i < kSlices; ++i) {
        const Tensor slice =
            slice_of(together[j], ranged.nodes[ranged.results[j]].type.shape, i, kSlices);
        INFO("seed ", seed, ", slice ", i, " of ", name, " in ", text);
        REQUIRE(first_difference({slice}, {apart[i][j]}) == "");
      }
    }
  }
  for (const std::string op : {"gather", "scatter", "take", "reshape", "slice", "concat", "pad",
                               "dot", "block_dot", "bitcast", "scan", "while", "if"}) {
    CAPTURE(op);
    CHECK(proved[op] >= 5);
  }
}

}  // namespace
}  // namespace detc::test
