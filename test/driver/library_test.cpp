#include <doctest/doctest.h>

#include <cstring>

#include "common/scratch_folder.h"
#include "driver/driver.h"
#include "support/error.h"
#include "tensor/safetensors.h"

namespace detc {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

constexpr std::string_view kSquareRoot = R"({
  "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"], "range": [-9, 10]}],
  "nodes": [{"name": "y", "op": "sqrt", "inputs": ["x"]}],
  "outputs": ["y"]})";

Tensor floats(const std::vector<float>& values) {
  Tensor tensor({DType::F32, {std::ssize(values)}});
  std::memcpy(tensor.mutable_data(), values.data(), tensor.bytes().size());
  return tensor;
}

struct Messages : MessageSink {
  void warning(const std::string& message) override { warnings.push_back(message); }
  void progress(std::string_view step, int64_t, int64_t) override { steps.emplace(step); }

  Lines warnings;
  std::set<std::string> steps;
};

struct Workspace {
  Workspace() { write_file(graph, kSquareRoot); }

  void compile(const driver::DimLists& dims) {
    driver::compile(driver::SourceFile(graph), bundle,
                    {.dims = dims, .backend = {.targets = {"host"}}}, sink);
  }

  ScratchFolder folder;
  fs::path graph = folder.path() / "graph.json";
  fs::path bundle = folder.path() / "bundle";
  Messages sink;
};

TEST_CASE_FIXTURE(Workspace, "a graph is compiled, run, recorded and checked without the command") {
  compile({{"n", {2, 3}}});
  CHECK(sink.steps.contains("reading the graph"));
  CHECK(sink.steps.contains("generating code"));

  const runner::InputOptions inputs{.tensors = {{"x", floats({1, 4, 9})}}};
  const runner::RunResult result = runner::run(bundle, {.inputs = inputs, .repeat = 2}, sink);
  CHECK(result.faults.empty());
  CHECK(result.outputs.at(0).name == "y");
  CHECK(result.outputs.at(0).tensor == floats({1, 2, 3}));
  CHECK(driver::evaluate(driver::SourceFile(graph), {.inputs = inputs}, sink).at(0).tensor ==
        floats({1, 2, 3}));
  CHECK(sink.warnings.empty());

  const fs::path file = folder.path() / "x.safetensors";
  const fs::path recorded = folder.path() / "golden.json";
  write_safetensors(file, std::vector<NamedTensor>{{"x", floats({4, -1})}});
  CHECK(golden::record(bundle, recorded, {.inputs = {.files = {{file}}}}, sink).summary.dims ==
        DimValues{{"n", 2}});
  CHECK(golden::check(bundle, recorded, {}, sink).failures() == 0);
  const std::string nan = R"(the inputs have no NaN, but "y" has NaN in 1 of 2 elements)";
  CHECK(sink.warnings == Lines{nan, R"(case "default": )" + nan});
}

TEST_CASE_FIXTURE(Workspace, "bounds and the limit on turns are options, and shapes are found") {
  write_file(graph, R"({
    "inputs": [{"name": "x", "dtype": "f32", "shape": [1]}],
    "functions": {
      "is_large": {"inputs": ["v"], "outputs": ["large"],
                   "nodes": [{"name": "large", "op": "gt", "inputs": ["v", 1]}]},
      "halve": {"inputs": ["v"], "outputs": ["half", "v"],
                "nodes": [{"name": "half", "op": "mul", "inputs": ["v", 0.5]}]}},
    "nodes": [{"name": ["y", "all"], "op": "while", "inputs": ["x"], "condition": "is_large",
               "body": "halve", "carried": 1}],
    "outputs": ["all"]})");
  const driver::SourceFile source(graph);
  const driver::GraphOptions bounded{.edits = {.bounds = {{"all", 100}}}};
  driver::compile(source, bundle, {.graph = bounded, .backend = {.targets = {"host"}}}, sink);

  const runner::InputOptions inputs{.tensors = {{"x", floats({8})}}};
  const auto run = [&](int64_t turns) {
    return runner::run(bundle, {.inputs = inputs, .device = {.max_turns = turns}}, sink).outputs;
  };
  const auto evaluate = [&](int64_t turns) {
    return driver::evaluate(source, {.graph = bounded, .inputs = inputs, .max_turns = turns}, sink);
  };
  const Tensor expected = floats({8, 4, 2}).reshaped({3, 1});
  CHECK(run(3).at(0).tensor == expected);
  CHECK(evaluate(3).at(0).tensor == expected);
  CHECK_THROWS_WITH_AS(run(2), doctest::Contains("after 2 turns"), Error);
  CHECK_THROWS_WITH_AS(evaluate(2), doctest::Contains("after 2 turns"), Error);
  CHECK_THROWS_WITH_AS(evaluate(-1), "the limit on turns is from 1 to 2^40, not -1", Error);
}

TEST_CASE_FIXTURE(Workspace, "typed values are checked as the text of flags is") {
  CHECK_THROWS_WITH_AS(compile({{"n", {}}}), R"(no size is given for "n")", Error);
  CHECK_THROWS_WITH_AS(compile({{"n", {-1}}}),
                       R"(the size of "n" is a whole number from 0 up, not -1)", Error);
  const driver::SourceFile source(graph);
  CHECK_THROWS_WITH_AS(driver::compile(source, bundle, {.backend = {.streams = 0}}, sink),
                       "a plan can have from 1 to 32 streams, not 0", Error);
  CHECK_FALSE(fs::exists(bundle));

  const auto evaluate = [&](const runner::InputOptions& inputs) {
    driver::evaluate(source, {.inputs = inputs}, sink);
  };
  CHECK_THROWS_WITH_AS(evaluate({.tensors = {{"z", floats({1})}}}),
                       "the graph has no input \"z\"\n  its inputs are \"x\"", Error);
  CHECK_THROWS_WITH_AS(evaluate({.tensors = {{"x", floats({10})}}}),
                       doctest::Contains("outside its range [-9, 10)"), Error);
}

}  // namespace
}  // namespace detc
