#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/device.h"
#include "golden/golden_file.h"

namespace detc::cli {

/// A case as it came out just now.
struct Recording {
  GoldenCase summary;
  std::vector<NamedTensor> outputs;
};

/// Runs a bundle, and describes its runs as the cases of one golden file.
class Recorder {
 public:
  Recorder(const std::string& bundle, const DeviceFlags& device, std::filesystem::path golden);

  const Manifest& manifest() const { return bundle_->manifest(); }
  const runtime::Placement& placement() const { return context_.placement(); }
  /// Where a path in the golden file leads.
  std::filesystem::path resolve(const std::string& path) const { return folder() / path; }

  Recording record(const std::string& name, const Request& request, std::optional<uint64_t> seed);
  /// Writes the whole outputs beside the golden file, and names that file in the summary.
  void keep_tensors(Recording& recording) const;

 private:
  std::filesystem::path folder() const { return golden_.parent_path(); }
  std::string relative(const std::filesystem::path& file) const;

  std::shared_ptr<const runtime::Bundle> bundle_;
  runtime::Context context_;
  std::filesystem::path golden_;
};

}  // namespace detc::cli
