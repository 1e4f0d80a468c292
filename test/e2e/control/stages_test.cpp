#include <doctest/doctest.h>

#include <algorithm>
#include <sstream>

#include "e2e/same_bits.h"
#include "frontend/control/branches.h"
#include "frontend/control/lift.h"
#include "frontend/control/loop.h"
#include "frontend/control/measure.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/checks.h"
#include "opt/pipeline.h"
#include "support/error.h"

namespace detc::test {
namespace {

Value operator+(Value a, Value b) { return elementwise(Op::Add, {a, b}); }
Value operator*(Value a, double b) {
  return elementwise(Op::Mul, {a, a.builder().filled(a.type(), b)});
}
Value unary(Op op, Value x) { return elementwise(op, {x}); }
Value first_of(Value x) { return reshape(slice_axis(x, 0, 0, 1), {}); }
Size is_above(Value x, double limit, const std::string& name) {
  return truth_of(elementwise(Op::Gt, {x, x.builder().filled(x.type(), limit)}), name);
}
Value with_element(Value x, const Size& place, Value element) {
  return x.builder().add(Op::DynamicUpdateSlice, x.type(),
                         {x, reshape(element, {1}), x.builder().size(place)});
}
Value row_of(Value x, const Size& place) { return slice_axis(x, 0, place, place + 1); }

/// Without the indent of the first line, and without blank lines.
std::string unindented(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  size_t indent = std::string::npos;
  for (std::string line; std::getline(lines, line);) {
    if (line.find_first_not_of(' ') == std::string::npos) continue;
    indent = std::min(indent, line.find_first_not_of(' '));
    result += line.substr(indent) + '\n';
  }
  return result;
}

struct Staged {
  Builder builder;
  Graph graph;

  Value input(const std::string& name, Dims shape, DType dtype = DType::F32) {
    return builder.input({name, {dtype, std::move(shape)}});
  }
  Value weights(const Dims& shape) {
    return builder.constant(seeded_tensor({DType::F32, shape}, 7, Values::Ordinary));
  }
  void finish(const std::vector<Value>& results) {
    for (size_t i = 0; i < results.size(); ++i) builder.output(cat('y', i), results[i]);
    graph = std::move(builder).finish();
  }
  /// Also that every device gives the interpreter's bits.
  void check(const std::string& steps, const std::set<std::string>& disabled = {}) const {
    const std::string found = to_string(Pipeline(disabled).split(graph));
    CHECK_MESSAGE(found == unindented(steps), "\n", found);
    CHECK(disagreement(graph, seeded_inputs(graph, 3, Values::Ordinary),
                       {.disabled_passes = disabled}) == "");
  }
  /// The interpreter's error, which every device must give too.
  std::string error(const std::vector<Tensor>& inputs) const {
    const auto error_of = [](const auto& run) -> std::string {
      try {
        run();
      } catch (const std::exception& error) {
        return error.what();
      }
      return "";
    };
    const std::string wanted = error_of([&] { evaluate(graph, inputs); });
    const CompiledGraph compiled(graph, {.targets = {"host", "sm_80"}});
    for (const auto& [target, plan] : compiled.variant().targets) {
      CHECK(error_of([&] { compiled.run(target, inputs); }) == wanted);
    }
    return wanted;
  }
};

TEST_CASE_FIXTURE(Staged, "a graph whose control no output needs is one plain stage") {
  const Value x = input("x", {4});
  Loop loop(builder, "unused", 3, is_above(first_of(x), 0, "starts"));
  loop.finish({loop.carry("s", x) * 2});
  finish({unary(Op::Exp, x)});
  check("");
  CHECK(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().steps.empty());
}

TEST_CASE_FIXTURE(Staged, "what no turn changes is hoisted, and the state stays in the output") {
  const Value x = input("x", {40}), b = input("b", {40});
  Loop loop(builder, "y", 5);
  finish(loop.finish({unary(Op::Tanh, loop.carry("y", x) + unary(Op::Exp, b))}));
  check(R"(
    stage 0: output0 = copy of (input0)
    before the first turn
      stage 1: s3 = exp of (input1)
    for y.turn < 5
      stage 2: output0 = add tanh of (output0, s3)
  )");
  check(R"(
    stage 0: output0 = copy of (input0)
    for y.turn < 5
      stage 1: output0 = exp add tanh of (input1, output0)
  )",
        {"hoist"});
  CHECK(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches.size() == 3);
}

TEST_CASE_FIXTURE(Staged, "a dot of each turn's row is taken for all turns at once") {
  const Value x = input("x", {6, 2, 24}), column = input("c", {6, 24}), h = input("h", {1, 2, 32});
  Loop loop(builder, "y", 6);
  const Value state = loop.carry("h", h);
  const Value left = dot(row_of(x, 5 - loop.turn()), weights({1, 24, 32}));
  const Value right = dot(weights({1, 32, 24}), reshape(row_of(column, loop.turn()), {1, 24, 1}));
  const Value next = unary(Op::Tanh, left + dot(state, weights({1, 32, 32})));
  const Value last = loop.finish({next})[0];
  finish({last, loop.stack("rows", next), loop.stack("columns", right)});
  check(R"(
    stage 0: output0 = copy of (input2)
    before the first turn
      stage 1: s6, s7 = dot dot of (input0, input1)
    for y.turn < 6
      stage 2: output0, output1, output2 = dot add tanh dynamic_update_slice dynamic_update_slice of (output0, s7, output1, s6, output2)
  )");
  check(R"(
    stage 0: output0 = copy of (input2)
    for y.turn < 6
      stage 1: output0, output1, output2 = dot dot dot add tanh dynamic_update_slice dynamic_update_slice of (input0, input1, output0, output1, output2)
  )",
        {"batch-turns"});
}

TEST_CASE_FIXTURE(Staged, "a dot stays in a loop that skips rows, or whose weights change") {
  const Value x = input("x", {6, 2, 8}), w = input("w", {1, 8, 8});
  Loop loop(builder, "y", 6);
  const Value state = loop.carry("w", w);
  const Value changing = dot(row_of(x, loop.turn()), state),
              skipping = dot(row_of(x, loop.turn() / 2), w);
  const Value sum = changing + skipping;
  loop.finish({state * 0.5});
  finish({loop.stack("y", sum)});
  check(R"(
    stage 0: s3 = copy of (input1)
    for y.turn < 6
      stage 1: s3, output0 = dot dot add mul dynamic_update_slice of (input0, s3, input1, output0)
  )");
}

TEST_CASE_FIXTURE(Staged, "the loop that computes a row also stacks it") {
  const Value x = input("x", {3, 100});
  Loop loop(builder, "y", 5);
  const Value state = loop.carry("y", x), next = unary(Op::Tanh, state);
  Value row = next;
  size_t launches = 2;
  SUBCASE("as it is") {}
  SUBCASE("but not a part of it") {
    row = row_of(next, 1);
    launches = 3;
  }
  const Value last = loop.finish({next})[0];
  finish({last, loop.stack("rows", row)});
  CHECK(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches.size() == launches);
  CHECK(disagreement(graph) == "");
}

TEST_CASE_FIXTURE(Staged, "states may swap, while rows are still written in place") {
  const Value x = input("x", {3}), z = input("z", {3});
  Loop loop(builder, "y", 9);
  const Value a = loop.carry("a", x), b = loop.carry("b", z), sum = a + b, row = a + sum;
  std::vector<Value> results = loop.finish({b, sum});
  results.push_back(loop.stack("old", row));
  finish(results);
  check(R"(
    stage 0: output0, output1 = copy of (input0, input1)
    for y.turn < 9
      stage 1: output0, output1, output2 = add add dynamic_update_slice of (output0, output1, output2)
  )");
  const CompiledGraph compiled(graph, {.targets = {"sm_80"}});
  const Plan& plan = compiled.plan();
  const auto holds_all_rows = [](const Buffer& buffer) { return buffer.bytes == 9 * 12; };
  CHECK(std::ranges::count_if(plan.buffers, holds_all_rows) == 1);
}

TEST_CASE_FIXTURE(Staged, "an update goes through an inner loop and a branch with no copy") {
  const Value x = input("x", {64});
  Loop outer(builder, "outer", 4);
  const Value before = outer.carry("y", x);
  const Value marked = with_element(before, outer.turn() + 1, first_of(before) * 3);
  Loop inner(builder, "inner", 3);
  const Value state = inner.carry("y", marked);
  Branches branches(builder, "if", is_above(row_of(state, inner.turn()), 0, "positive"));
  const Value changed = with_element(state, inner.turn(), row_of(state, 9) * -2);
  branches.otherwise();
  finish(outer.finish(inner.finish({branches.join("y", changed, state)})));
  check(R"(
    stage 0: output0 = copy of (input0)
    for outer.turn < 4
      stage 1: output0 = mul dynamic_update_slice of (output0)
      for inner.turn < 3
        stage 2: s2 = gt convert of (output0)
        measure positive in s2
        if positive
          stage 3: output0 = mul dynamic_update_slice of (output0)
        else
  )");
}

TEST_CASE_FIXTURE(Staged, "of two states that start from one value, one takes its slot") {
  const Value x = input("x", {4});
  Loop before(builder, "before", 2);
  const Value start = before.finish({before.carry("s", x) * 3})[0];
  Loop loop(builder, "y", 3);
  const Value a = loop.carry("a", start), b = loop.carry("b", start);
  const std::vector<Value> last = loop.finish({a * 2, b * 5});
  finish({last[0] + last[1]});
  CHECK(disagreement(graph) == "");
}

TEST_CASE_FIXTURE(Staged, "a stack takes no slot that its own loop still reads") {
  const Value x = input("x", {4, 1});
  Loop outer(builder, "outer", 2);
  const Value state = outer.carry("y", x);
  Loop inner(builder, "inner", 4);
  const Value row = reshape(row_of(state, 3 - inner.turn()) * 2, {1});
  inner.finish({});
  finish(outer.finish({inner.stack("rows", row)}));
  CHECK(disagreement(graph) == "");
}

TEST_CASE_FIXTURE(Staged, "a state grows until the data says stop") {
  const Value x = input("x", {1}), limit = input("limit", {1});
  Loop loop(builder, "y", kMostTurns);
  const Value all = loop.carry("all", x, {{0, 6}});
  const Value doubled = unary(Op::Abs, row_of(all, all.shape()[0] - 1)) * 2;
  const Size goes_on = truth_of(elementwise(Op::Lt, {doubled, limit}), "small");
  const Value last = loop.finish({concat({all, doubled}, 0)}, goes_on)[0];
  finish({last, loop.stack("rows", doubled, 8)});
  check(R"(
    stage 0: output0 = copy of (input0)
    set all.0 = 1, y.goes_on = 1, rows.0 = 0
    for y.turn < 1099511627776 while y.goes_on
      require all.0 + 1 <= 6
      require rows.0 + 1 <= 8
      stage 1: s4, output1, s5 = abs mul lt concat dynamic_update_slice convert of (output0, input1, output1)
      measure small in s5
      stage 2: output0 = copy of (s4)
      set all.0 = all.0 + 1, y.goes_on = small, rows.0 = rows.0 + 1
  )");
  const auto up_to = [](double most) {
    return std::vector{tensor_of({DType::F32, {1}}, {1}), tensor_of({DType::F32, {1}}, {most})};
  };
  CHECK(show(evaluate(graph, up_to(20))[0]) == "f32[6] 1 2 4 8 16 32");
  CHECK(disagreement(graph, up_to(20)) == "");
  CHECK(error(up_to(40)).find("axis 0 of \"all\" passes its bound of 6") != std::string::npos);
  CHECK_THROWS_WITH(evaluate(graph, up_to(20), 4),
                    doctest::Contains("has not ended after 4 turns"));
}

TEST_CASE_FIXTURE(Staged,
                  "branches give different sizes, and neighbours share a round of measures") {
  const Value x = input("x", {8}), count = input("count", {}, DType::I32);
  const Size n = measure(count, "n", {{0, 8}, "the count", "n"});
  Branches branches(builder, "if", is_above(first_of(x), 0, "positive"));
  const Value part = unary(Op::Exp, slice_axis(x, 0, 0, n));
  branches.otherwise();
  const Value twice = concat({x, x}, 0);
  const Value y = branches.join("y", part, twice);
  finish({y, reduce(y, {0}, Combine::Add)});
  const auto given = [](double first, double n) {
    return std::vector{tensor_of({DType::F32, {8}}, {first, 1, 2, 3, 4, 5, 6, 7}),
                       tensor_of({DType::I32, {}}, {n})};
  };
  CHECK(to_string(Pipeline().split(graph)) == unindented(R"(
    stage 0: s4, s5 = gt convert convert of (input0, input1)
    measure n in s4
    measure positive in s5
    if positive
      stage 1: output0 = exp of (input0)
      set y.0 = n
    else
      stage 2: output0 = concat of (input0)
      set y.0 = 16
    stage 3: output1 = reduce of (output0)
  )"));
  for (const auto& inputs : {given(1, 0), given(1, 5), given(-1, 8)})
    CHECK(disagreement(graph, inputs) == "");
  CHECK(error(given(1, 9)).starts_with("the count is 9, which passes its bound of 8"));
}

TEST_CASE_FIXTURE(Staged, "a hoisted check fails only if there is a turn") {
  const Value id = input("id", {}, DType::I32), count = input("count", {}, DType::I32);
  const auto checked = [&](Value x, const std::string& subject, double high) {
    return builder.add(Op::Check, x.type(), {x}, *make_check(subject, DType::I32, {0, high}));
  };
  Loop loop(builder, "y", measure(checked(count, "the count", 5), "n", {{0, 100}, "the turns"}));
  finish(loop.finish({loop.carry("y", id) + checked(id, "the id", 10)}));
  const auto given = [](double id, double turns) {
    return std::vector{tensor_of({DType::I32, {}}, {id}), tensor_of({DType::I32, {}}, {turns})};
  };
  CHECK(error(given(12, 0)) == "");
  CHECK(error(given(12, 2)).starts_with("the id got the value 12"));
  CHECK(error(given(1, 200)).starts_with("the count got the value 200"));
}

TEST_CASE_FIXTURE(Staged, "a value inside a loop or a branch can be lifted out") {
  const Value x = input("x", {2});
  Loop loop(builder, "y", kMostTurns);
  const Value next = loop.carry("y", x) + builder.filled(x.type(), 1);
  Branches branches(builder, "if", is_above(first_of(next), 2, "large"));
  const Value inside = next * 2;
  branches.otherwise();
  const Value joined = branches.join("z", inside, next);
  const Value last =
      loop.finish({next}, 1 - is_above(first_of(joined), 2 * kLiftedTurns + 5, "done"))[0];
  finish({last});
  CHECK(lift(graph, inside.id()) == std::nullopt);
  const NodeId lifted = lift(graph, joined.id()).value();
  const ValueType& type = graph.nodes[lifted].type;
  graph.outputs.push_back({.name = "tap", .type = type.high(), .sizes = type.formulas()});
  graph.results.push_back(lifted);

  const auto from = [](double first) {
    return std::vector{tensor_of({DType::F32, {2}}, {first, 0})};
  };
  CHECK(show(evaluate(graph, from(kLiftedTurns + 1))[1]) == "f32[2,2] 2052 2 2054 4");
  CHECK(evaluate(graph, from(0))[1].type().shape == Dims{kLiftedTurns, 2});
  for (const double first : {0.0, kLiftedTurns + 1.0})
    CHECK(disagreement(graph, from(first)) == "");
}

}  // namespace
}  // namespace detc::test
