#include <doctest/doctest.h>

#include "backend/launch/codegen.h"
#include "backend/llvm/linker.h"
#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/pipeline.h"
#include "support/files.h"
#include "support/sha256.h"

namespace detc::test {
namespace {

/// Replaces a target's code and plan in the bundle of a graph without constants. Returns the plan.
Plan recompile(const CompiledGraph& compiled, const Graph& graph, const Target& target) {
  const Pipeline pipeline;
  CodeGenerator generator(target, /*streams=*/1);
  Plan plan = generator.add(pipeline.lower(pipeline.optimize(graph), target.device()), {});
  generator.module().optimize();

  Manifest manifest = parse_manifest(read_file(compiled.folder() / kManifestFile));
  const std::string file = manifest.code.at(target.name);
  const std::filesystem::path path = compiled.folder() / file;
  std::filesystem::remove(path);
  target.is_gpu() ? write_file(path, generator.module().emit())
                  : link_shared_object(generator.module().emit(), path);
  manifest.file_hashes[file] = sha256_hex(read_file(path));
  manifest.variants[0].targets[target.name] = plan;
  write_file(compiled.folder() / kManifestFile, serialize(manifest));
  return plan;
}

/// Checks that the smaller machine gets fewer tasks than the usual one, and the interpreter's bits.
void check_follows(const Graph& graph, const Target& smaller) {
  const CompiledGraph compiled(graph, {.targets = {smaller.name}});
  const int64_t usual = compiled.plan(smaller.name).launches[0].tasks;
  REQUIRE(recompile(compiled, graph, target_named(smaller.name)).launches[0].tasks == usual);
  CHECK(recompile(compiled, graph, smaller).launches[0].tasks < usual);
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  CHECK(first_difference(compiled.run(smaller.name, inputs), evaluate(graph, inputs)) == "");
}

Graph matmul() {
  return make_graph("a f32[64,600] b f32[600,64]", {node("y", "matmul", "'a', 'b'")});
}

TEST_CASE("fewer multiprocessors change a GPU's schedules, and no bit") {
  Target target = target_named("sm_80");
  std::get<GpuMachine>(target.machine).multiprocessors = 2;
  check_follows(matmul(), target);
  check_follows(make_graph("x f32[4096]", {node("y", "exp", "'x'")}), target);
  check_follows(make_graph("x f32[64,300]", {node("y", "sum", "'x'", "'axes': [1]")}), target);
  check_follows(make_graph("x f32[64,200]", {node("y", "cumsum", "'x'", "'axis': 1")}), target);
}

TEST_CASE("fewer cores change a CPU's schedules, and no bit") {
  Target target = resolve_targets({"host"})[0];
  std::get<CpuMachine>(target.machine).cores = 2;
  check_follows(matmul(), target);
}

}  // namespace
}  // namespace detc::test
