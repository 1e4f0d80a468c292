#include "driver/graph_loader.h"

#include "frontend/ops/half_overflow.h"
#include "support/error.h"

namespace detc::driver {

GraphLoader::GraphLoader(const SourceFile& source, Precision precision, const InterfaceEdits& edits,
                         MessageSink& sink)
    : source_(source), precision_(precision), edits_(edits), sink_(sink), files_{source.path()} {
  for (const auto& [name, file] : fixed_files(edits)) files_.insert(file);
}

LoadedGraph GraphLoader::load(const DimChoices& dims) {
  check_dims(dims.fixed);
  LoadedGraph loaded = source_.onnx() != nullptr
                           ? source_.onnx()->load(dims, precision_, edits_)
                           : parse_graph(source_.text(), dims, source_.path(), precision_, edits_);
  for (const std::string& warning : half_overflow_warnings(loaded.graph)) {
    loaded.warnings.push_back(cat(source_.path().string(), ": ", warning));
  }
  for (const std::string& warning : loaded.warnings) {
    if (warned_.insert(warning).second) sink_.warning(warning);
  }
  for (const auto& [name, path] : loaded.files) files_.insert(path);
  return loaded;
}

OutputGuard GraphLoader::guard() const {
  constexpr const char* kWhat = "a file of the model";
  OutputGuard guard;
  for (const std::filesystem::path& path : files_) guard.reads(path, kWhat);
  if (source_.onnx() == nullptr) return guard;
  for (const auto& [name, path] : source_.onnx()->files()) guard.reads(path, kWhat);
  return guard;
}

void check_dims(const DimValues& dims) {
  for (const auto& [name, size] : dims) {
    if (size < 0) fail("the size of ", quote(name), " is a whole number from 0 up, not ", size);
  }
}

}  // namespace detc::driver
