#include <doctest/doctest.h>

#include <algorithm>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"
#include "frontend/ops/half/overflow.h"
#include "opt/pipeline.h"
#include "support/text.h"

namespace detc::test {
namespace {

using enum DType;

std::string weight(const char* name, int64_t rows, int64_t columns) {
  const Tensor values = seeded_tensor({F32, {rows, columns}}, name[0], Values::Ordinary);
  std::vector<std::string> lines(rows);
  for (int64_t i = 0; i < rows * columns; ++i) {
    lines[i / columns] += cat(i % columns == 0 ? "" : ",", format_element(values.bits(i), F32));
  }
  return constant(name, "f32", cat("[[", join(lines, "],["), "]]"));
}

/// `h` feeds two dots and a residual connection, and `g` only a dot.
Graph layer(Precision precision) {
  return make_graph(
      "x f32[6,16]",
      {weight("p", 16, 272), weight("q", 272, 16), node("h", "softmax", "'x'"),
       node("up", "matmul", "'h', 'p'"), node("g", "tanh", "'up'"),
       node("heads", "reshape", "'g'", "'shape': [2, 3, 272]"),
       node("down", "matmul", "'heads', 'q'"),
       node("flat", "reshape", "'down'", "'shape': [6, 16]"), node("y", "add", "'flat', 'h'")},
      "'y'", precision);
}

Program program_of(const Graph& graph, const std::set<std::string>& disabled = {}) {
  const Pipeline pipeline(disabled, [](const std::string&, const auto&) {});
  return pipeline.lower(pipeline.optimize(graph), Device::Cpu, INT32_MAX);
}

std::string on_host(const Graph& graph, const std::set<std::string>& disabled = {}) {
  return disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary),
                      {.targets = {"host"}, .disabled_passes = disabled});
}

TEST_CASE("half rounds the operands of f32 dots, and keeps the result in f32") {
  for (const Profile profile : kProfiles) {
    for (const DType half : {F16, BF16}) {
      const char* inputs = "a f32[1,5,40] b f32[1,40,7]";
      const std::string to_half = cat("'dtype': '", half, '\'');
      const Graph automatic = make_graph(
          inputs,
          {node("y", "matmul", "'a', 'b'"), node("x", "transpose", "'a'", "'perm': [0, 2, 1]"),
           node("w", "transpose", "'b'", "'perm': [2, 1, 0]"), node("c", "conv", "'x', 'w'"),
           node("z", "transpose", "'c'", "'perm': [0, 2, 1]")},
          "'y', 'z'", {profile, half});
      const Graph by_hand =
          make_graph(inputs,
                     {node("l", "convert", "'a'", to_half), node("r", "convert", "'b'", to_half),
                      node("y", "matmul", "'l', 'r'", "'dtype': 'f32'")},
                     "'y'", {profile});
      const std::vector<Tensor> values = seeded_inputs(by_hand, 1, Values::Ordinary);
      const Tensor wanted = evaluate(by_hand, values)[0];
      CHECK(first_difference(evaluate(automatic, values), {wanted, wanted}) == "");
    }
  }
}

TEST_CASE("half leaves dots of other dtypes alone") {
  for (const auto& [from, to] : {std::pair("f16", "f32"), {"f32", "f64"}, {"i32", "i32"}}) {
    const auto text = [&, from = from, to = to](Precision precision) {
      return to_string(make_graph(cat("a ", from, "[4,4]"),
                                  {node("y", "matmul", "'a', 'a'", cat("'dtype': '", to, '\''))},
                                  "'y'", precision));
    };
    CHECK(text({.half = BF16}) == text({}));
  }
}

TEST_CASE("dots load halves, which their producers round") {
  for (const Profile profile : kProfiles) {
    const Graph graph = layer({profile, BF16});
    const Program program = program_of(graph);
    REQUIRE(program.kernels.size() == 3);
    CHECK(program.kernels[0].stores.size() == 2);
    for (const Parameter& parameter : program.kernels[1].parameters) CHECK(parameter.dtype == BF16);
    CHECK(program.kernels[2].profile == profile);
    CHECK(on_host(graph) == "");
  }
  CHECK(disagreement(layer({.half = F16})) == "");
}

TEST_CASE("a rounding stays a kernel unless one schedule stores all of its operand") {
  const auto fuses = [](const std::string& producer) {
    const Graph graph =
        make_graph("x f32[4,8] w f32[8,8]",
                   {producer, node("y", "convert", "'h'", "'dtype': 'f16'")}, "'h', 'y'");
    CHECK(disagreement(graph) == "");
    return program_of(graph).kernels.back().parameters[0].dtype == F32;
  };
  CHECK(fuses(node("h", "matmul", "'x', 'w'")));
  CHECK(fuses(node("h", "exp", "'x'")));
  CHECK(!fuses(node("h", "cumsum", "'x'", "'axis': 1")));
  CHECK(!fuses(node("h", "concat", "'x', 'w', 'x', 'w', 'x'", "'axis': 0")));
}

TEST_CASE("passes keep the bits of a profile's dots") {
  const Graph graph = make_graph(
      "x f32[5,24]",
      {weight("p", 24, 16), weight("q", 24, 16), weight("r", 5, 24), weight("s", 24, 5),
       node("left", "matmul", "'x', 'p'"), node("right", "matmul", "'x', 'q'"),
       node("scores", "dot", "'left', 'right'", "'lhs_contracting': [1], 'rhs_contracting': [1]"),
       node("known", "matmul", "'r', 's'"), node("y", "add", "'scores', 'known'")},
      "'y'", {Profile::Sm80, F16});
  // One is folded, and two are merged.
  CHECK(std::ranges::count(program_of(graph).kernels, Hero::Dot, &Kernel::hero) == 2);
  CHECK(on_host(graph) == "");
  CHECK(on_host(graph, {"fold-constants", "fusion", "merge-dots", "prepack"}) == "");
}

TEST_CASE("a weight that overflows f16 is named") {
  const auto warnings = [](const char* value, DType half, const char* op = "matmul") {
    return half_overflow_warnings(
        make_graph("x f32[2,2]",
                   {constant("w", "f32", cat("[[1, 2], [3, ", value, "]]")),
                    node("t", "transpose", "'w'", "'perm': [1, 0]"), node("y", op, "'x', 't'")},
                   "'y'", {.half = half}));
  };
  REQUIRE(warnings("-65520", F16).size() == 1);
  CHECK(warnings("-65520", F16)[0].starts_with("the weight \"w\" reaches a magnitude of 65520"));
  CHECK(warnings("65519", F16).empty());
  CHECK(warnings("'inf'", F16).empty());
  CHECK(warnings("1e9", BF16).empty());
  CHECK(warnings("1e9", F16, "add").empty());
}

}  // namespace
}  // namespace detc::test
