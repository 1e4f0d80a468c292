#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "bundle/manifest.h"
#include "guard/output_formats.h"

namespace detc {

/// The one rule for what detc may write: see docs/robustness.md. Tell it what the job
/// reads, then each output, before the work starts. An output that would lose a file is an `Error`.
class OutputGuard {
 public:
  using Path = std::filesystem::path;

  /// `what` ends "would replace …". A path that names no file is ignored.
  void reads(const Path& file, std::string what);
  /// Its files, and the weights that it was compiled from, wherever they are.
  void reads_bundle(const Path& folder, const Manifest& manifest);
  /// A tensor file that holds nothing but these is an earlier result, whoever wrote it.
  void computes(const std::vector<OutputSpec>& outputs);

  /// `owner` is the graph or the golden file that names `file` as its tensors.
  void writes(const Path& file, OutputFormat format, const Path& owner = {});
  /// After `writes`, if the tensors get other values and a copy of `owner` could not tell.
  static void changes_tensors(const Path& file, const Path& owner);
  void writes_bundle(const Path& folder);
  /// After `writes_bundle`, and before `writes`.
  void writes_dump(const Path& folder);

 private:
  struct Known {
    Path path;
    std::string what;
  };

  void check_free(const Path& file, const Path& real, const std::string& what) const;
  void check_contents(const Path& file, const Path& real, OutputFormat format,
                      const Path& owner) const;

  std::vector<Known> read_;
  std::vector<Known> written_;  ///< By their real paths, as are the two folders.
  Path bundle_;
  Path dump_;
  std::set<std::string> weight_file_hashes_;
  std::set<std::string> result_names_;
};

}  // namespace detc
