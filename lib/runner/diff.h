#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "messages/sink.h"
#include "runner/compare.h"

namespace detc::runner {

/// A safetensors file, or an `.npy` file.
struct ComparedFile {
  std::filesystem::path path;
  /// Says that the file is an array with this name. An array without one takes that of the other
  /// file's only tensor, or else its own file's.
  std::optional<std::string> array_name;
};

struct DiffOptions {
  Tolerance tolerance;
  /// Compares values even where the dtypes differ.
  bool any_dtype = false;
  /// Skips the tensors that only one file has.
  bool only_common = false;
};

/// `detc diff`: compares the tensors of the same name. Each is also a line of the sink's
/// `findings`.
std::map<std::string, Comparison> diff(const ComparedFile& actual, const ComparedFile& expected,
                                       const DiffOptions& options, MessageSink& sink);

}  // namespace detc::runner
