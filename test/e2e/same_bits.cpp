#include "e2e/same_bits.h"

#include <algorithm>
#include <cstdlib>
#include <detc.hpp>

#include "e2e/pose.h"
#include "frontend/interpreter/interpreter.h"
#include "runtime/verify/verify.h"
#include "support/error.h"
#include "support/files.h"
#include "target/host.h"
#include "target/target.h"

namespace detc::test {
namespace {

std::string compare(const CompiledGraph& compiled, const Graph& graph,
                    const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> wanted = evaluate(graph, inputs);
  for (const std::string& target : compiled.ways_to_run()) {
    const std::string difference = first_difference(compiled.run(target, inputs), wanted);
    if (!difference.empty()) return cat(target, ": ", difference);
  }
  return {};
}

}  // namespace

Tensor start_of(const Tensor& room, const Dims& shape) {
  Tensor used(TensorType{room.type().dtype, shape});
  std::copy_n(room.bytes().begin(), used.type().bytes(), used.mutable_data());
  return used;
}

CompiledGraph::CompiledGraph(const Graph& graph, CompileOptions options)
    : profile_(graph.precision.profile) {
  if (options.targets.empty()) {
    options.targets = {"sm_80", "host"};
    if (resolve_targets({"host"})[0].name == "x86-64-v4") options.targets.emplace_back("x86-64-v3");
  }
  std::string pattern = std::filesystem::temp_directory_path() / "detc-test-XXXXXX";
  DETC_ASSERT(mkdtemp(pattern.data()) != nullptr);
  folder_ = pattern;
  compile({{graph}}, options, folder_);
  manifest_ = parse_manifest(read_file(folder_ / kManifestFile));
  for (const auto& [target, plan] : variant().targets) {
    for (const Finding& finding : verify_plan(variant(), plan)) fail(target, finding);
  }
}

CompiledGraph::~CompiledGraph() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::vector<std::string> CompiledGraph::ways_to_run() const {
  std::vector<std::string> ways;
  for (const auto& [target, file] : manifest_.code) {
    ways.push_back(target);
    const std::string extension = extension_in(manifest_, target);
    if (!extension.empty() && cpu::has_extension_of(target))
      ways.push_back(cat(target, '+', extension));
  }
  return ways;
}

std::vector<Tensor> CompiledGraph::run(const std::string& target, const std::vector<Tensor>& inputs,
                                       int threads, const RunOptions& options) const {
  const Pose pose(profile_);
  const Bundle bundle(folder_);
  Context context(bundle, {.device = is_gpu_target(target) ? DETC_DEVICE_CUDA : DETC_DEVICE_CPU,
                           .threads = threads,
                           .no_cuda_graph = options.cuda_graph ? 0 : 1,
                           .target = target.c_str()});
  for (size_t i = 0; i < inputs.size(); ++i) {
    context.bind_input(variant().inputs[i].name.c_str(), detc_dtype(inputs[i].type().dtype),
                       inputs[i].bytes().data(), inputs[i].bytes().size());
  }
  std::vector<Tensor> outputs;
  for (const OutputSpec& spec : variant().outputs) {
    Tensor& output = outputs.emplace_back(spec.type);
    // So that an element that is never written shows.
    std::fill_n(output.mutable_data(), spec.type.bytes(), std::byte{0xA5});
    context.bind_output(spec.name.c_str(), detc_dtype(spec.type.dtype), output.mutable_data(),
                        spec.type.bytes());
    if (!spec.alias || !options.share_aliases) continue;
    const auto input = std::ranges::find(variant().inputs, *spec.alias, &InputSpec::name);
    std::ranges::copy(inputs[input - variant().inputs.begin()].bytes(), output.mutable_data());
    context.bind_input(input->name.c_str(), detc_dtype(input->type.dtype), output.mutable_data(),
                       spec.type.bytes());
  }
  context.run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = start_of(outputs[i], context.output_shape(variant().outputs[i].name.c_str()));
  }
  return outputs;
}

std::string disagreement(const Graph& graph, const std::vector<Tensor>& inputs,
                         const CompileOptions& options) {
  return compare(CompiledGraph(graph, options), graph, inputs);
}

std::string disagreement(const Graph& graph, const CompileOptions& options) {
  const CompiledGraph compiled(graph, options);
  const std::string ordinary = compare(compiled, graph, seeded_inputs(graph, 1, Values::Ordinary));
  return ordinary.empty() ? compare(compiled, graph, seeded_inputs(graph, 2)) : ordinary;
}

}  // namespace detc::test
