#include "backend/bundle/compile.h"

#include <set>

#include "commands.h"
#include "common/dims.h"
#include "common/format.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "common/progress.h"
#include "common/staged_bundle.h"
#include "golden/taps.h"
#include "support/error.h"
#include "support/files.h"
#include "support/sha256.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

Source read_source(const CompileFlags& flags, Progress& progress) {
  const std::vector<DimValues> variants = parse_variants(flags.dims, flags.variants);
  const GraphFile graph(flags.graph, flags.precision, flags.interface);
  Source source;
  Taps taps(flags.taps);
  std::set<DimValues> seen;
  for (const DimValues& dims : variants) {
    progress.show("reading the graph", &dims - variants.data(), std::ssize(variants));
    LoadedGraph loaded = graph.load(dims);
    taps.add_to(loaded);
    source.weight_files.merge(loaded.files);
    source.weights.merge(loaded.weights);
    if (seen.insert(loaded.graph.dims).second) source.variants.push_back(std::move(loaded.graph));
  }
  taps.require_matches();
  OutputGuard guard = graph.guard();
  guard.writes_bundle(flags.bundle);
  if (!flags.dump.empty()) guard.writes_dump(flags.dump);
  if (!flags.depfile.empty()) guard.writes(flags.depfile, OutputFormat::Depfile);
  source.graph_hash = sha256_hex(graph.text());
  return source;
}

/// An absolute path as a word of a Make rule.
std::string rule_word(const fs::path& path) {
  std::string word;
  for (const char letter : fs::absolute(path).string()) {
    if (letter == '\n')
      fail("--depfile cannot list ", quote(path.string()), ": it has a line break");
    if (letter == ' ' || letter == '#') word += '\\';
    if (letter == '$') word += '$';
    word += letter;
  }
  return word;
}

std::string make_rule(const CompileFlags& flags, const Source& source) {
  std::string rule =
      cat(rule_word(fs::path(flags.bundle) / kManifestFile), ": ", rule_word(flags.graph));
  for (const auto& [name, path] : source.weight_files) rule += cat(" \\\n  ", rule_word(path));
  return rule + '\n';
}

}  // namespace

Status execute(const CompileFlags& flags) {
  Progress progress;
  CompileOptions options{
      .targets = flags.targets,
      .disabled_passes = {flags.disabled_passes.begin(), flags.disabled_passes.end()},
      .dump = flags.dump,
      .cubins = flags.cubins,
      .progress = std::bind_front(&Progress::show, &progress)};
  options.streams = flags.streams.value_or(options.streams);
  options.index_limit = flags.index_limit.value_or(options.index_limit);

  Stopwatch stopwatch;
  const Source source = read_source(flags, progress);
  stopwatch.lap(cat("read ", counted(source.variants.size(), "variant")));
  StagedBundle bundle(flags.bundle);
  compile(source, options, bundle.folder());
  stopwatch.lap("compiled");
  if (!flags.depfile.empty()) write_file_atomically(flags.depfile, make_rule(flags, source));
  progress.show("saving the bundle");
  bundle.commit();
  stopwatch.lap(cat("wrote ", flags.bundle));
  if (flags.precision.profile != Profile::Portable) {
    log(Level::Warning, cat("note: the profile ", flags.precision.profile,
                            " is experimental: it follows published measurements, and has not been "
                            "checked on a GPU"));
  }
  return Status::Success;
}

}  // namespace detc::cli
