#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <set>

#include "e2e/same_bits.h"
#include "frontend/json/reader.h"
#include "runtime/cpu/waves.h"
#include "runtime/verify/verify.h"
#include "support/files.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph towers(const DimValues& dims = {}) {
  return parse_graph(read_file(SAMPLES "/towers/graph.json"), {dims}).graph;
}

/// Products and sums of earlier values, of which the last few are outputs.
Graph random_products(uint64_t seed) {
  constexpr uint64_t kInputs = 3, kValues = 28;
  std::mt19937_64 random(seed);
  std::vector<std::string> nodes;
  for (uint64_t i = kInputs; i < kValues; ++i) {
    const uint64_t a = random() % i, b = random() % i;
    const char* op = random() % 3 == 0 ? "add" : "matmul";
    nodes.push_back(node(cat('v', i), op, cat("'v", a, "', 'v", b, '\'')));
  }
  return make_graph("v0 f32[2,2] v1 f32[2,2] v2 f32[2,2]", nodes, "'v24', 'v25', 'v26', 'v27'");
}

/// The fewest streams that any target gives these nodes.
size_t streams_of(const Graph& graph, const std::set<std::string>& nodes) {
  const CompiledGraph compiled(graph);
  size_t fewest = nodes.size();
  for (const auto& [target, plan] : compiled.variant().targets) {
    std::set<int> streams;
    for (const Launch& launch : plan.launches) {
      for (const std::string& name : launch.nodes) {
        if (nodes.contains(name)) streams.insert(launch.stream);
      }
    }
    fewest = std::min(fewest, streams.size());
  }
  return fewest;
}

TEST_CASE("independent products, convolutions and draws get streams of their own") {
  const Graph graph =
      make_graph("a f32[8,8] b f32[8,8] x f32[1,2,6,6] w f32[3,2,3,3] seed u64[]",
                 {node("p", "matmul", "'a', 'b'"), node("c", "conv", "'x', 'w'"),
                  node("r", "rng_uniform", "'seed'", "'shape': [99]"),
                  node("n", "rng_normal", "'seed'", "'shape': [99], 'subsequence': 1")},
                 "'p', 'c', 'r', 'n'");
  CHECK(streams_of(graph, {"p", "c", "r", "n"}) == 4);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("products of one operand name only themselves") {
  const Graph graph =
      make_graph("a f16[8,8] b f16[8,8]",
                 {node("p", "matmul", "'a', 'b'"), node("q", "matmul", "'p', 'b'")}, "'q'");
  const CompiledGraph compiled(graph, {.targets = {"sm_80"}});
  CHECK(compiled.plan().launches.at(0).nodes == std::vector<std::string>{"p"});
  CHECK(compiled.plan().launches.at(1).nodes == std::vector<std::string>{"q"});
}

TEST_CASE("products that fill the device share a stream") {
  const Graph graph =
      make_graph("a f32[8192,64] b f32[64,8192] c f32[8192,64] d f32[64,8192]",
                 {node("p", "matmul", "'a', 'b'"), node("q", "matmul", "'c', 'd'")}, "'p', 'q'");
  CHECK(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().streams == 1);
}

TEST_CASE("towers have the bits of one stream under 200 of the driver's schedules") {
  const Graph graph = towers({{"batch", 4}, {"width", 8}});
  const CompiledGraph serial(graph, {.targets = {"sm_80"}, .streams = 1});
  const CompiledGraph parallel(graph, {.targets = {"sm_80"}});
  REQUIRE(serial.plan().streams == 1);
  REQUIRE(parallel.plan().streams == 4);
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  const std::vector<Tensor> wanted = serial.run("sm_80", inputs);
  for (int seed = 0; seed < 200; ++seed) {
    // Each run makes the driver's context anew, which reads the seed.
    setenv("CUDASIM_SEED", cat(seed).c_str(), 1);
    const RunOptions options{.cuda_graph = seed % 2 == 0};
    CHECK(first_difference(parallel.run("sm_80", inputs, 1, options), wanted) == "");
  }
  unsetenv("CUDASIM_SEED");
}

TEST_CASE("towers that overlap on a CPU have the bits of one stream") {
  const Graph graph = towers({{"batch", 24}, {"width", 128}});
  const CompiledGraph serial(graph, {.targets = {"host"}, .streams = 1});
  const CompiledGraph parallel(graph, {.targets = {"host"}});
  const auto& [target, plan] = *parallel.variant().targets.begin();
  const runtime::ArgumentTable arguments(parallel.variant(), plan, {});
  REQUIRE(cpu::Waves(arguments, 0, 2).current().size() < plan.launches.size());
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  const std::vector<Tensor> wanted = serial.run(target, inputs, 1);
  for (const int threads : {1, 2, 3, 7}) {
    CHECK(first_difference(parallel.run(target, inputs, threads), wanted) == "");
  }
}

TEST_CASE("random graphs verify, and fail to without any one of their waits") {
  int removed = 0;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    INFO("seed ", seed);
    const CompiledGraph compiled(random_products(seed), {.targets = {"sm_80"}});
    REQUIRE(verify_bundle(compiled.folder()).empty());
    const std::filesystem::path path = compiled.folder() / kManifestFile;
    Manifest manifest = parse_manifest(read_file(path));
    for (Launch& launch : manifest.variants[0].targets.at("sm_80").launches) {
      const std::vector<int64_t> waits = launch.waits;
      for (const int64_t wait : waits) {
        std::erase(launch.waits, wait);
        write_file(path, serialize(manifest));
        CHECK(!verify_bundle(compiled.folder()).empty());
        launch.waits = waits;
        ++removed;
      }
    }
  }
  CHECK(removed >= 30);
}

}  // namespace
}  // namespace detc::test
