#include "backend/compile.h"

#include <future>
#include <list>

#include "backend/codegen.h"
#include "backend/constants.h"
#include "backend/linker.h"
#include "opt/pipeline.h"
#include "support/error.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

/// Writes the files of `--dump`, if it was asked for.
class Dump {
 public:
  explicit Dump(fs::path folder) : folder_(std::move(folder)) {
    std::error_code problem;
    if (!folder_.empty()) fs::create_directories(folder_, problem);
    if (problem) fail_on_file(folder_, "create the folder", problem.value());
  }

  void write(const std::string& name, const std::function<std::string()>& text) const {
    if (!folder_.empty()) write_file(folder_ / name, text());
  }

 private:
  fs::path folder_;
};

struct Output {
  Output(const Target& target, int streams) : target(target), generator(target, streams) {}

  std::string file() const { return target.name + (target.is_gpu() ? ".ptx" : ".so"); }

  /// Writes the target's code, and returns its hash.
  std::string write(const fs::path& folder, const Dump& dump) {
    Module& module = generator.module();
    module.optimize();
    dump.write(target.name + ".ll", [&] { return module.llvm_ir(); });
    const fs::path path = folder / file();
    target.is_gpu() ? write_file(path, module.emit()) : link_shared_object(module.emit(), path);
    return sha256_hex(read_file(path));
  }

  Target target;
  CodeGenerator generator;
};

}  // namespace

void compile(const Source& source, const CompileOptions& options, const fs::path& folder) {
  check_pass_names(options.disabled_passes);
  std::list<Output> outputs;
  for (const Target& target : resolve_targets(options.targets)) {
    outputs.emplace_back(target, options.streams);
  }
  const Dump dump(options.dump);
  ConstantsFile constants(folder / kConstantsFile);
  const auto [profile, half] = source.variants.front().precision;
  Manifest manifest{.format = profile == Profile::Portable ? kBundleFormat : kProfileBundleFormat,
                    .profile = to_string(profile),
                    .half = half ? to_string(*half) : "",
                    .compiler = "detc " DETC_VERSION,
                    .name = source.variants.front().name,
                    .graph_hash = source.graph_hash,
                    .weight_hashes = source.weight_hashes};

  for (const Graph& graph : source.variants) {
    const std::string prefix =
        source.variants.size() > 1 ? cat("variant", manifest.variants.size(), '-') : "";
    const Pipeline pipeline(options.disabled_passes,
                            [&](const std::string& stage, const auto& text) {
                              dump.write(prefix + stage + ".txt", text);
                            });
    Variant& variant =
        manifest.variants.emplace_back(Variant{graph.dims, graph.inputs, graph.outputs});
    const Graph optimized = pipeline.optimize(graph);
    for (const Device device : {Device::Cpu, Device::Gpu}) {
      std::optional<Program> program;
      std::map<NodeId, int64_t> offsets;
      for (Output& output : outputs) {
        if (output.target.is_gpu() != (device == Device::Gpu)) continue;
        if (!program)
          offsets = constants.add(
              program.emplace(pipeline.lower(optimized, device, options.index_limit)));
        variant.targets[output.target.name] = output.generator.add(*program, offsets);
      }
    }
  }

  std::map<std::string, std::future<std::string>> hashes;
  for (Output& output : outputs) {
    manifest.code[output.target.name] = output.file();
    hashes[output.file()] =
        std::async(std::launch::async, [&] { return output.write(folder, dump); });
  }
  for (auto& [file, hash] : hashes) manifest.file_hashes[file] = hash.get();
  manifest.file_hashes[kConstantsFile] = constants.finish();
  write_file(folder / kManifestFile, serialize(manifest));
}

}  // namespace detc
