#include "opt/before_after.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/ir/scalar.h"
#include "frontend/ir/verify/graph.h"
#include "opt/fusion/verify_program.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Lines = std::vector<std::string>;

/// Those that are not blank, without their indentation.
Lines lines_of(std::string_view text) {
  Lines lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream >> std::ws, line);) lines.push_back(line);
  return lines;
}

std::string shown(const std::string& name) { return name == kCheckState ? "checks" : name; }

/// What stands for the node where it is used, if it needs no line of its own.
std::optional<std::string> inline_text(const Graph& graph, const Node& node) {
  if (node.op == Op::Input) return shown(graph.inputs[node.get<InputAttributes>().index].name);
  const Node& source = node.op == Op::Broadcast ? graph.nodes[node.operands[0]] : node;
  if (source.op != Op::Constant) return std::nullopt;
  const int64_t count = source.type.elements().fixed();
  if (count == 1) return format_element(source.get<Tensor>().bits(0), node.type.dtype);
  if (node.op != Op::Constant) return std::nullopt;
  return cat(node.type, count <= 8 ? to_string(node.attributes).substr(1) : "{...}");
}

Lines listing(const Graph& graph) {
  Lines lines, names;
  int numbered = 0;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (const std::optional<std::string> text = inline_text(graph, node)) {
      names.push_back(*text);
      continue;
    }
    const size_t output = std::ranges::find(graph.results, id) - graph.results.begin();
    names.push_back(output < graph.outputs.size() ? shown(graph.outputs[output].name)
                                                  : cat('%', numbered++));
    Lines operands;
    for (const NodeId operand : node.operands) operands.push_back(names[operand]);
    lines.push_back(
        cat(names[id], " = ", node.type, ' ', node.op, '(', join(operands), ')', node.attributes));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string name = shown(graph.outputs[i].name), &value = names[graph.results[i]];
    if (name != value) lines.push_back(cat(name, " = ", value));
  }
  return lines;
}

/// The source's name for the buffer that holds the node.
std::string buffer_name(const Program& program, NodeId id) {
  const std::vector<std::string>& names = program.graph.nodes[program.home_of(id)].names;
  return names.empty() ? cat('%', id) : names.back();
}

Lines listing(const Program& program) {
  Lines lines;
  for (const Kernel& kernel : program.kernels) {
    Lines parameters;
    for (const Parameter& parameter : kernel.parameters) {
      parameters.push_back(cat('p', parameters.size(), parameter.writes ? ": out " : ": ",
                               buffer_name(program, parameter.node)));
    }
    const Lines own = lines_of(to_string(kernel));
    lines.push_back(cat(kernel.beside_previous ? "beside it, " : "", own[0], " (", join(parameters),
                        kernel.in_place ? ") in place" : ")"));
    for (size_t i = 1 + parameters.size(); i < own.size(); ++i) lines.push_back("  " + own[i]);
  }
  return lines;
}

void check_listings(const Lines& before, const Lines& after, std::string_view expected,
                    std::source_location where) {
  const std::string found =
      join(before, "\n") + (after == before ? "" : "\n==>\n" + join(after, "\n"));
  if (lines_of(found) == lines_of(expected)) return;
  ADD_FAIL_CHECK_AT(where.file_name(), int(where.line()),
                    cat("expected:", expected, "\nfound:\n", found, "\nend"));
}

/// Every choice, for each range, of its ends and a few sizes between, that meets the requirements.
std::vector<DimValues> sizes_to_try(const Graph& graph) {
  std::vector<DimValues> all = {{}};
  for (const auto& [name, range] : graph.ranges) {
    std::vector<DimValues> longer;
    const auto [low, high] = range;
    for (const int64_t size : std::set{low, low + 1, low + (high - low) / 3, high}) {
      for (DimValues sizes : all) {
        sizes[name] = size;
        longer.push_back(std::move(sizes));
      }
    }
    all = std::move(longer);
  }
  std::erase_if(all, [&](const DimValues& sizes) {
    return std::ranges::any_of(graph.requirements, [&](const Requirement& requirement) {
      return requirement.holds.evaluate(sizes) == 0;
    });
  });
  return all;
}

void check_same_bits(const Graph& result, const Graph& graph) {
  // Small graphs need several draws to meet each kind of special value.
  const bool large = std::ranges::any_of(
      graph.inputs, [](const InputSpec& input) { return input.type.elements() > 1000; });
  for (uint64_t seed = 0; seed < (large ? 2 : 9); ++seed) {
    const auto inputs = seeded_inputs(graph, seed, seed == 0 ? Values::Ordinary : Values::Special);
    CHECK_EQ(first_difference(evaluate(result, inputs), evaluate(graph, inputs)), "");
  }
}

Graph checked_result(Pass pass, const Graph& graph) {
  Graph result = pass(graph);
  INFO(to_string(graph), "became\n", to_string(result));
  REQUIRE_EQ(verify(result), "");
  const std::vector<DimValues> choices = sizes_to_try(graph);
  REQUIRE_FALSE(choices.empty());
  for (const DimValues& sizes : choices) {
    std::string where;
    for (const auto& [name, size] : sizes) where += cat(name, '=', size, ' ');
    INFO(where);
    check_same_bits(specialize(result, sizes), specialize(graph, sizes));
  }
  return result;
}

}  // namespace

void check_pass(Pass pass, const Graph& graph, std::string_view expected,
                std::source_location where) {
  check_listings(listing(graph), listing(checked_result(pass, graph)), expected, where);
}

std::string ops_after(Pass pass, const Graph& graph) { return ops_of(checked_result(pass, graph)); }

void check_pass(KernelPass pass, const Program& program, std::string_view expected,
                std::source_location where) {
  const Program result = pass(program);
  REQUIRE_EQ(verify(program), "");
  REQUIRE_EQ(verify(result), "");
  check_listings(listing(program), listing(result), expected, where);
}

}  // namespace detc::test
