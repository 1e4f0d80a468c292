#include "backend/compile.h"

#include <set>

#include "commands.h"
#include "common/dims.h"
#include "common/format.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "common/staged_bundle.h"
#include "support/error.h"
#include "support/files.h"
#include "support/sha256.h"

namespace detc::cli {
namespace {

Source read_source(const CompileFlags& flags) {
  const std::vector<DimValues> variants = parse_variants(flags.dims, flags.variants);
  const GraphFile graph(flags.graph, flags.precision);
  Source source{.graph_hash = sha256_hex(graph.text())};
  std::set<DimValues> seen;
  for (const DimValues& dims : variants) {
    LoadedGraph loaded = graph.load(dims);
    for (const auto& [name, file] : loaded.files) {
      std::string& hash = source.weight_hashes[name];
      if (hash.empty()) hash = sha256_hex(map_file(file)->bytes());
    }
    if (seen.insert(loaded.graph.dims).second) source.variants.push_back(std::move(loaded.graph));
  }
  return source;
}

}  // namespace

Status execute(const CompileFlags& flags) {
  CompileOptions options{
      .targets = flags.targets,
      .disabled_passes = {flags.disabled_passes.begin(), flags.disabled_passes.end()},
      .dump = flags.dump};
  options.streams = flags.streams.value_or(options.streams);
  options.index_limit = flags.index_limit.value_or(options.index_limit);

  Stopwatch stopwatch;
  const Source source = read_source(flags);
  stopwatch.lap(cat("read ", counted(source.variants.size(), "variant")));
  StagedBundle bundle(flags.bundle);
  if (!flags.dump.empty() && bundle.would_replace(flags.dump)) {
    fail("--dump needs a folder outside the bundle");
  }
  compile(source, options, bundle.folder());
  stopwatch.lap("compiled");
  bundle.commit();
  stopwatch.lap(cat("wrote ", flags.bundle));
  return Status::Success;
}

}  // namespace detc::cli
