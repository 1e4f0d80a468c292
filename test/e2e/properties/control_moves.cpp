#include <algorithm>

#include "e2e/properties/moves.h"
#include "frontend/ir/axes.h"

// What goes in and out of a function is drawn to trouble the buffers of a loop or a branch: values
// that are passed through, swapped, given twice, dead, empty, or read after they are updated.
namespace detc::test {
namespace {

constexpr int kDeepest = 3;
constexpr int64_t kMostWrittenOut = 4;

void add_inside(Draft& d);

/// A move that is too large costs only itself.
void play_inside(Draft& d, int64_t moves) {
  for (; moves > 0; --moves) d.play(add_inside, d.below(INT64_MAX));
}

Item pick_from(Draft& d, const Items& items) { return items[d.below(std::ssize(items))]; }

/// Whether to change a type, which a uniform draft seldom does.
bool is_odd(Draft& d, int64_t one_in) { return d.one_in(d.is_uniform() ? 4 * one_in : one_in); }

Item size_literal(const Size& size) { return {cat('{', entry("dim", size), '}')}; }

/// A size that `Draft::offer` must name.
Size unnamed(int64_t low, int64_t high) { return Size::dim("?", {low, std::max(high, low + 1)}); }

/// The elements of x in another type, cut or padded at one end.
Item fitted(Draft& d, Item x, DType dtype, const Shape& shape) {
  if (x.dtype != dtype) x = d.add("convert", {x}, {entry("dtype", dtype)});
  if (x.shape == shape) return x;
  if (const Size more = product(shape) - product(x.shape); more != 0) {
    const Size before = d.one_in(2) ? more : 0;
    x = d.add("reshape", {x}, {entry("shape", Shape{product(x.shape)})});
    x = d.add("pad", {x, {dtype == DType::Bool ? "true" : "1"}},
              {entry("low", Shape{before}), entry("high", Shape{more - before})});
  }
  return d.add("reshape", {x}, {entry("shape", shape)});
}

Item mixed(Draft& d, const Item& x, const Item& other) {
  return d.add(x.dtype == DType::Bool ? "xor" : "sub", {fitted(d, other, x.dtype, x.shape), x});
}

Item positives(Draft& d, const Item& x) {
  return d.add("gt", {fitted(d, x, DType::F32, x.shape), {"0"}});
}

/// From 0 to `most`, and known only to a run.
Item small_number(Draft& d, const Item& x, int64_t most) {
  const Item ones = fitted(d, positives(d, x), DType::I32, x.shape);
  const Item count = d.add("sum", {ones}, {entry("axes", axis_range(0, x.rank()))});
  return d.add("rem", {count, {cat(most + 1)}});
}

Item flag_of(Draft& d, const Item& x) {
  const Item flag = d.one_in(2) ? positives(d, fitted(d, x, x.dtype, {}))
                                : d.add("eq", {small_number(d, x, 1), {"1"}});
  return fitted(d, flag, DType::Bool, Shape(d.below(2), 1));
}

Item condition(Draft& d) {
  const Size size = d.size(4), limit = d.between(1, 3);
  if (size.is_fixed() && !d.one_in(20)) return flag_of(d, d.any());
  return d.add("lt", {d.add("size", {}, {entry("value", size)}), size_literal(limit)});
}

/// Now and then the number may lie outside its range.
Size measured(Draft& d, const Item& x, int64_t most) {
  const int64_t least = d.below(2);
  Item number = small_number(d, x, most + (d.one_in(12) ? 1 : 0));
  if (least > 0) number = d.add("add", {number, {cat(least)}});
  number = fitted(d, number, d.index_dtype(), Shape(d.below(2), 1));
  const DimRange range{least, least + most};
  const Item scalar =
      d.add("measure", {number}, {entry("min", range.low), entry("max", range.high)});
  d.forget(scalar);
  return d.found(scalar, range);
}

Item first_of(Draft& d, const Item& x, int64_t axis, const Size& count) {
  return d.add(
      "slice", {x},
      {entry("start", Shape(x.rank(), 0)), entry("stop", with_entry(x.shape, axis, count))});
}

Item cut_on_data(Draft& d, const Item& x, int64_t axis) {
  const Size count = measured(d, d.one_in(2) ? x : d.any(), d.between(1, 6));
  return first_of(d, x, axis, min(count, x.shape[axis]));
}

void add_measure(Draft& d) {
  const Item x = d.any(1);
  cut_on_data(d, x, d.below(x.rank()));
}

/// A guard or a check that fails in some runs, unless its loop or branch does not run.
void add_failure(Draft& d) {
  if (d.one_in(2)) {
    const Item ids = d.indices(Shape(d.below(2), 2), 6, DType::I32);
    d.add("check_range", {ids}, {entry("low", -1), entry("high", d.size(4) + 3)});
  } else if (const Size count = d.size(6); count.low() < count.high() && count.high() > 0) {
    first_of(d, d.fresh(DType::F32, {count.high() - 1}), 0, count);
  }
}

void add_suppression(Draft& d) {
  const Size batch = d.size(2), boxes = d.size(9);
  const Item scores = d.like(DType::F32, {batch, d.size(3), boxes});
  const Item most = d.one_in(2) ? Item{"3"} : d.indices({}, 3, DType::I64);
  d.add("non_max_suppression",
        {d.like(DType::F32, {batch, boxes, 4}), scores, most, {"0.1"}, {"0"}},
        {entry("centered", d.flag())});
}

/// The kind of write that may happen in place.
Item updated(Draft& d, const Item& x) {
  if (x.rank() == 0) return mixed(d, x, d.any());
  Shape part = x.shape;
  part[0] = min(part[0], d.between(1, 2));
  Items inputs = {x, fitted(d, d.one_in(2) ? x : d.any(), x.dtype, part)};
  const Size at = d.size(4);
  inputs.push_back(at.is_fixed() ? d.indices({}, x.shape[0], DType::I64)
                                 : d.add("size", {}, {entry("value", at)}));
  inputs.resize(2 + x.rank(), {"0"});
  return d.add("dynamic_update_slice", inputs);
}

/// A loop may do this for all of its scanned rows at once.
Item times_weight(Draft& d, const Item& row) {
  if (row.rank() == 0) return row;
  Item x = is_float(row.dtype) ? row : fitted(d, row, DType::F32, row.shape);
  if (d.one_in(5)) x = d.add("tanh", {x});
  if (d.one_in(5)) x = d.add("transpose", {x}, {entry("perm", d.axes(x.rank(), x.rank()))});
  const Size other = d.size(9);
  if (d.one_in(3)) {
    const Size depth = x.shape[std::max<int64_t>(x.rank() - 2, 0)];
    return d.add("matmul", {d.fresh(x.dtype, {other, depth}), x});
  }
  const Item weight = d.fresh(x.dtype, {x.shape.back(), other});
  return d.add("matmul", {x, d.one_in(4) ? d.add("neg", {weight}) : weight});
}

/// Makes most of what the function has computed matter, through one of `results`.
void absorb_unread(Draft& d, Items& results) {
  for (const Item& item : d.unread()) {
    const bool matters = d.is_uniform() ? d.one_in(4) : !d.one_in(6);
    if (!matters || std::ranges::count(results, item.text, &Item::text) > 0) continue;
    Item& result = results[d.below(std::ssize(results))];
    result = mixed(d, result, item);
  }
}

/// Some are alike, equal or empty.
Items arguments(Draft& d, int64_t count) {
  Items items;
  while (std::ssize(items) < count) {
    if (items.empty() || d.is_uniform() || d.one_in(3)) {
      items.push_back(d.one_in(15) ? d.fresh(d.dtype(), {0, 3}) : d.any());
      continue;
    }
    const Item last = items.back();
    items.push_back(d.one_in(5) ? last : d.like(last.dtype, last.shape));
  }
  return items;
}

Items enter_with(Draft& d, const Items& values) {
  d.enter();
  Items parameters;
  for (const Item& value : values) parameters.push_back(d.parameter(value.dtype, value.shape));
  return parameters;
}

Items new_values(Draft& d, Items types, bool drawn = true) {
  for (Item& item : types) item = d.new_value(item.dtype, item.shape, drawn);
  return types;
}

/// Some are left dead, and some become outputs with aliases.
void offer_all(Draft& d, const Items& results) {
  for (const Item& result : results) {
    const Item item = d.offer(result);
    if (d.one_in(2)) d.expose(item);
    if (results.size() > 1 && d.one_in(4)) d.forget(item);
  }
}

Items captured_by(const Function& a, const Function& b) {
  Items all = a.captured;
  for (const Item& item : b.captured) {
    if (std::ranges::count(all, item.text, &Item::text) == 0) all.push_back(item);
  }
  return all;
}

/// A function's results: its parameters, what it has computed, or values from outside.
Items any_results(Draft& d, const Items& parameters, int64_t count) {
  Items results;
  while (std::ssize(results) < count) {
    const Items candidates = joined(parameters, results);
    if (candidates.empty() || d.one_in(2)) {
      results.push_back(d.any());
    } else {
      const Item x = pick_from(d, candidates);
      results.push_back(d.one_in(3) ? updated(d, x) : x);
    }
  }
  return results;
}

void add_call(Draft& d) {
  const Items given = arguments(d, d.below(3)), parameters = enter_with(d, given);
  play_inside(d, d.below(3));
  Items results = any_results(d, parameters, d.between(1, 3));
  absorb_unread(d, results);
  const Function function = d.leave(results);
  results = new_values(d, results);
  d.write("call", joined(given, function.captured),
          {entry("function", d.define(function, function.captured))}, results);
  offer_all(d, results);
}

/// Of the dtype and rank of `other`, and mostly of its sizes.
Item counterpart(Draft& d, const Items& parameters, const Item& other) {
  Shape shape = other.shape;
  for (Size& size : shape) {
    if (!d.sees(size) || is_odd(d, 5)) size = d.size(size.high() + 1);
  }
  const Item x = fitted(d, any_results(d, parameters, 1)[0], other.dtype, shape);
  return x.rank() > 0 && is_odd(d, 6) ? cut_on_data(d, x, d.below(x.rank())) : x;
}

void add_if(Draft& d) {
  const Item flag = condition(d);
  const Items given = arguments(d, d.below(4));
  Items parameters = enter_with(d, given);
  play_inside(d, d.below(3));
  Items results = any_results(d, parameters, d.between(1, 3));
  absorb_unread(d, results);
  Function then = d.leave(results);

  parameters = enter_with(d, given);
  play_inside(d, d.below(2));
  for (Item& result : results) result = counterpart(d, parameters, result);
  absorb_unread(d, results);
  Function otherwise = d.leave(results);

  for (size_t i = 0; i < results.size(); ++i) {
    for (int64_t axis = 0; axis < results[i].rank(); ++axis) {
      const Size other = then.results[i].shape[axis];
      Size& size = results[i].shape[axis];
      if (size == other) continue;
      size = unnamed(std::min(size.low(), other.low()), std::max(size.high(), other.high()));
    }
  }
  if (d.one_in(2)) std::swap(then, otherwise);
  const Items captured = captured_by(then, otherwise);
  const std::string taken = d.define(then, captured), untaken = d.define(otherwise, captured);
  results = new_values(d, results);
  d.write("if", joined(joined(Items{flag}, given), captured),
          {entry("then", taken), entry("else", untaken)}, results);
  offer_all(d, results);
}

/// A loop's state before its first turn.
struct State {
  Items first;
  /// Their types in any turn, where a size that may change is unnamed.
  Items types;
};

State draw_state(Draft& d, int64_t count) {
  State state{arguments(d, count)};
  state.types = state.first;
  for (Item& type : state.types) {
    if (type.rank() == 0 || !is_odd(d, 5)) continue;
    Size& size = type.shape[d.below(type.rank())];
    size = unnamed(0, size.high() + d.choose({1, 3, 8}));
  }
  return state;
}

/// Mostly within the bound.
Item resized(Draft& d, const Item& x, int64_t axis) {
  if (d.one_in(3)) return cut_on_data(d, x, axis);
  const Size size = x.shape[axis];
  if (d.one_in(4)) return first_of(d, x, axis, size / 2);
  const Item more = fitted(d, d.any(), x.dtype, with_entry(x.shape, axis, 1));
  const Item longer =
      d.add("concat", d.one_in(3) ? Items{more, x} : Items{x, more}, {entry("axis", axis)});
  return d.one_in(4) ? longer : first_of(d, longer, axis, min(size + 1, size.high()));
}

Item next_of(Draft& d, const Item& x, const Items& others) {
  const Item other = pick_from(d, others);
  switch (d.below(7)) {
    case 0: return x;
    case 1:
    case 2: return fitted(d, other, x.dtype, x.shape);
    case 3: return fitted(d, d.any(), x.dtype, x.shape);
    case 4: return mixed(d, x, other);
    default: return updated(d, x);
  }
}

/// The body of a loop, and the value of its one `turn` node.
struct Body {
  Function function;
  Item turn;
};

/// With a `counter`, the first state only counts the turns.
Body draw_body(Draft& d, const State& state, const Items& row_types, int64_t most_turns,
               bool counter) {
  const auto is_seen = [outside = d](const Size& size) { return outside.sees(size); };
  Items parameters = enter_with(d, joined(state.types, row_types));
  Body body{.turn = d.new_value(DType::I64, {})};
  d.write("turn", {}, {}, {body.turn});
  d.found(body.turn, {0, most_turns - 1});

  const Items now(parameters.begin() + int(counter), parameters.begin() + std::ssize(state.first));
  for (size_t i = state.first.size(); i < parameters.size(); ++i) {
    if (is_odd(d, 2)) parameters.push_back(times_weight(d, parameters[i]));
  }
  play_inside(d, d.below(3));
  Items results;
  for (const Item& x : now) {
    results.push_back(next_of(d, x, joined(parameters, results)));
    if (!d.one_in(4)) continue;
    // Something reads the old value after a measure or an inner loop has read the new one.
    if (d.one_in(2)) play_inside(d, 1);
    const Item late = d.one_in(2) ? d.any(1) : fitted(d, x, x.dtype, {product(x.shape)});
    first_of(d, late, 0, min(late.shape[0], measured(d, results.back(), 3)));
  }
  for (int64_t rows = d.between(results.empty() ? 1 : 0, 2); rows > 0; --rows) {
    const Item row = any_results(d, joined(parameters, results), 1)[0];
    Shape shape = row.shape;
    // So that the stack may have the type of a state.
    if (row.rank() > 0 && row.shape[0] == most_turns) shape.erase(shape.begin());
    for (Size& size : shape) size = is_seen(size) ? size : std::min<int64_t>(size.high(), 3);
    results.push_back(fitted(d, row, row.dtype, shape));
  }
  absorb_unread(d, results);
  for (size_t i = 0; i < now.size(); ++i) {
    for (int64_t axis = 0; axis < now[i].rank(); ++axis) {
      if (is_seen(now[i].shape[axis]) || d.one_in(8)) continue;
      results[i] = resized(d, results[i], axis);
    }
  }
  if (counter) results.insert(results.begin(), d.add("add", {parameters[0], {"1"}}));
  body.function = d.leave(results);
  return body;
}

/// The last state, and then a stack for each row.
Items loop_results(Draft& d, const State& state, const Function& body, const Size& turns) {
  Items types = state.types;
  for (size_t i = types.size(); i < body.results.size(); ++i) {
    types.push_back({"", body.results[i].dtype, joined<Shape>({turns}, body.results[i].shape)});
  }
  return new_values(d, types);
}

std::string bounds_of(const Draft& d, const Items& results) {
  std::vector<std::string> bounds;
  for (const Item& result : results) {
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      if (d.sees(result.shape[axis])) continue;
      const std::string name = result.text.substr(1, result.text.size() - 2);
      bounds.push_back(entry(cat(name, '.', axis), result.shape[axis].high()));
    }
  }
  return entry("bounds", cat('{', join(bounds), '}'));
}

/// A node that later moves do not see.
Item write_one(Draft& d, const std::string& op, const Items& inputs,
               const std::vector<std::string>& attributes) {
  const Item result = d.new_value(DType::F32, {}, /*drawn=*/false);
  d.write(op, inputs, attributes, {result});
  return result;
}

/// A `scan` with no loop. Each turn is a call, which learns its number from an argument's length.
void write_out(Draft& d, const Body& body, Items state, const Items& scanned, int64_t length,
               bool reverse, const Items& results) {
  Function function = body.function;
  const Item clock = d.new_value(DType::I32, {}, /*drawn=*/false);
  *std::ranges::find_if(function.nodes,
                        [](const std::string& node) { return node.starts_with("{'op': 'turn'"); }) =
      cat("{'op': 'size_of', 'name': ", body.turn.text, ", 'inputs': [", clock.text,
          "], 'axis': 0}");
  function.parameters.push_back(clock);
  const std::string name = d.define(function, function.captured);

  const int64_t carried = std::ssize(state);
  std::vector<Items> rows(results.size() - carried, Items(length));
  for (int64_t turn = 0; turn < length; ++turn) {
    const int64_t place = reverse ? length - 1 - turn : turn;
    Items given = state, made = new_values(d, results, /*drawn=*/false);
    if (turn == length - 1) std::copy_n(results.begin(), carried, made.begin());
    for (const Item& x : scanned) given.push_back(write_one(d, "take", {x, {cat(place)}}, {}));
    given.push_back(
        write_one(d, "iota", {}, {entry("dtype", DType::I32), entry("shape", Dims{turn})}));
    d.write("call", joined(given, function.captured), {entry("function", name)}, made);
    state.assign(made.begin(), made.begin() + carried);
    for (size_t i = 0; i < rows.size(); ++i) {
      const Item& row = made[carried + i];
      rows[i][place] =
          write_one(d, "reshape", {row}, {entry("shape", with_entry(row.shape, 0, 1))});
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    d.write("concat", rows[i], {entry("axis", 0)}, {results[carried + i]});
  }
}

void add_scan(Draft& d) {
  const State state = draw_state(d, d.below(4));
  const bool is_long = d.depth() == 0 && d.one_in(15);
  Size length = is_long ? d.size(40) : d.one_in(10) ? 0 : d.size(4);
  if (d.is_uniform() && d.one_in(2)) length = d.any().shape[0];
  Items scanned, row_types;
  for (int64_t left = d.below(3); left > 0; --left) {
    const Item type = state.first.empty() || d.one_in(2) ? d.any() : pick_from(d, state.first);
    const Shape shape = joined<Shape>({length}, type.shape);
    scanned.push_back(d.one_in(4) ? fitted(d, d.any(), type.dtype, shape)
                                  : d.like(type.dtype, shape));
    row_types.push_back(type);
  }
  const bool reverse = d.one_in(3);
  const Body body = draw_body(d, state, row_types, length.high(), /*counter=*/false);
  const Function& function = body.function;
  const Items results = loop_results(d, state, function, length);
  const bool is_short = length.is_fixed() && length.high() > 0 && length.high() <= kMostWrittenOut;
  if (is_short && d.writes_out_scans()) {
    write_out(d, body, state.first, scanned, length.high(), reverse, results);
  } else {
    d.write(
        "scan", joined(joined(state.first, scanned), function.captured),
        {entry("body", d.define(function, function.captured)), entry("carried", state.first.size()),
         entry("scanned", scanned.size()), entry("length", length),
         entry("reverse", reverse ? "true" : "false"), bounds_of(d, results)},
        results);
  }
  offer_all(d, results);
}

/// Its first state counts the turns, so that it ends.
void add_while(Draft& d) {
  constexpr int64_t kMost = 5;
  State state = draw_state(d, d.below(4));
  const Item zero = d.add("iota", {}, {entry("dtype", DType::I32), entry("shape", Dims{1})});
  state.first.insert(state.first.begin(), zero);
  state.types.insert(state.types.begin(), zero);
  const bool has_count = d.one_in(2);
  const Size count = has_count ? d.size(kMost) : int64_t{1} << 40;
  const Item limit = d.one_in(4) ? Item{cat(d.below(kMost))} : small_number(d, d.any(), kMost);

  const Items seen = enter_with(d, state.types);
  Item goes_on = d.add("lt", {seen[0], limit});
  if (has_count && d.one_in(3)) {
    goes_on = condition(d);
  } else if (d.one_in(3)) {
    goes_on = d.add(has_count ? d.word("and or") : "and", {goes_on, flag_of(d, seen.back())});
  }
  const Function test = d.leave({goes_on});

  const Function body = draw_body(d, state, {}, count.high(), /*counter=*/true).function;
  const Size turns = unnamed(0, std::min(count.high(), d.one_in(8) ? 2 : kMost));
  const Items results = loop_results(d, state, body, turns), captured = captured_by(test, body);
  std::vector how = {entry("condition", d.define(test, captured)),
                     entry("body", d.define(body, captured)), entry("carried", state.first.size()),
                     bounds_of(d, results)};
  if (has_count) how.push_back(entry("count", count));
  d.write("while", joined(state.first, captured), how, results);
  offer_all(d, results);
}

void add_step(Draft& d) {
  const Item x = d.any();
  d.one_in(2) ? updated(d, x) : mixed(d, x, d.any());
}

void add_inside(Draft& d) {
  if (d.is_uniform()) return d.depth() >= kDeepest ? add_step(d) : add_shuffle(d);
  if (d.one_in(2)) return d.choose({add_any, add_any, add_fusible, add_scatter})(d);
  if (d.depth() > 0 && d.one_in(4)) return add_failure(d);
  if (d.depth() >= kDeepest || d.one_in(3)) return add_measure(d);
  add_control(d);
}

/// An input, a constant or a value that is read too may be an output.
void add_output(Draft& d) { d.expose(d.any()); }

}  // namespace

void add_selection(Draft& draft) {
  if (draft.one_in(4)) return add_suppression(draft);
  const Item x = draft.any(1);
  const int64_t axis = draft.below(x.rank());
  switch (draft.below(4)) {
    case 0: draft.add("nonzero", {x}); break;
    case 1: draft.add("unique", {x}, {entry("sorted", draft.flag())}, 4); break;
    default:
      draft.add("compress", {x, draft.like(DType::Bool, {x.shape[axis]})}, {entry("axis", axis)});
  }
}

void add_shuffle(Draft& draft) {
  draft.choose({add_scan, add_scan, add_scan, add_while, add_if, add_if, add_step, add_step,
                add_step, add_step, add_output})(draft);
}

void add_control(Draft& draft) {
  draft.choose({add_scan, add_scan, add_scan, add_scan, add_while, add_while, add_while, add_if,
                add_if, add_if, add_call, add_measure, add_selection, add_selection, add_output,
                add_any})(draft);
}

}  // namespace detc::test
