#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "driver/source_file.h"
#include "guard/output_guard.h"
#include "messages/sink.h"

namespace detc::driver {

/// Makes the graphs of one source at any sizes, and remembers the files that this read.
class GraphLoader {
 public:
  GraphLoader(const SourceFile& source, Precision precision, const InterfaceEdits& edits,
              MessageSink& sink);

  /// Passes on the reader's warnings, each only the first time.
  LoadedGraph load(const DimChoices& dims);
  /// A guard that knows the source, and the weights of the graphs that were loaded.
  OutputGuard guard() const;

 private:
  const SourceFile& source_;
  Precision precision_;
  const InterfaceEdits& edits_;
  MessageSink& sink_;
  std::set<std::string> warned_;
  std::set<std::filesystem::path> files_;
};

}  // namespace detc::driver
