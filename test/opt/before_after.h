#pragma once

#include <source_location>
#include <string>
#include <string_view>

#include "common/graphs.h"
#include "frontend/ir/builder.h"
#include "opt/fusion/fusion.h"

// Checks of a pass that show the IR before and after it:
//
//   check_pass(simplify, make_graph("x f32[8]", {node("y", "div", "'x', 4")}), R"(
//     y = f32[8] div(x, 4)
//     ==>
//     y = f32[8] mul(x, 0.25)
//   )");
//
// The text is that of `--dump`, less its noise: inputs and outputs go by their names, and constants
// stand where they are used. Without "==>", it says that the pass changes nothing. A failure prints
// the text that was found, ready to paste.
namespace detc::test {

/// An input whose shape may have the builder's ranges in it.
inline Value ranged_input(Builder& builder, std::string name, const ValueType& type) {
  return builder.input({.name = std::move(name), .type = type.high(), .sizes = type.formulas()});
}

using Pass = Graph (*)(const Graph&);
using KernelPass = Program (*)(Program);

/// Also checks that the result is valid, and that the interpreter gives the same bits for it:
/// with ranges, at both ends of each and at sizes between.
void check_pass(Pass pass, const Graph& graph, std::string_view expected,
                std::source_location where = std::source_location::current());

/// For tables of variations: only the ops that the pass leaves, after the same checks.
std::string ops_after(Pass pass, const Graph& graph);

/// Also checks that the result is valid. Only compiled code can run kernels, so their bits are
/// tested in test/e2e.
void check_pass(KernelPass pass, const Program& program, std::string_view expected,
                std::source_location where = std::source_location::current());

}  // namespace detc::test
