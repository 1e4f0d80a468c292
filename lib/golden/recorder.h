#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "golden/golden_file.h"
#include "golden/loop_taps.h"
#include "runner/device.h"

namespace detc::golden {

/// A case as it came out just now.
struct Recording {
  GoldenCase summary;
  /// With the taps.
  std::vector<NamedTensor> outputs;
  /// The names of the outputs and taps in order of computation. Empty for a bundle without taps.
  std::vector<std::string> order;
  LoopTaps loop_taps;
  /// A line per output that has other bits in place. Such a recording must not be kept.
  std::vector<std::string> faults;
  /// The outputs that hold NaN, and nothing finite.
  std::vector<std::string> all_nan;
  /// How its random masks, or outputs that are infinite or empty, hide much of the model, if they
  /// do.
  std::vector<std::string> blind_spots;
  /// See `golden::short_draws`.
  std::vector<std::string> short_draws;
};

/// Why outputs that are all NaN are not recorded.
std::string all_nan_text(const std::vector<std::string>& names);

/// Runs a bundle, and describes its runs as the cases of one golden file.
class Recorder {
 public:
  Recorder(runner::SharedBundle bundle, const runtime::ContextOptions& device,
           std::filesystem::path golden, MessageSink& sink);

  MessageSink& sink() const { return sink_; }
  const Manifest& manifest() const { return bundle_->manifest(); }
  GoldenNumerics numerics() const;
  /// A guard that knows the bundle.
  OutputGuard guard() const;
  const runtime::Placement& placement() const { return context_->placement(); }
  /// Where a path in the golden file may lead, the likeliest first. There are two such files only
  /// if the golden file is a link.
  std::vector<std::filesystem::path> resolve(const std::string& path) const;

  /// For the runs that follow.
  void limit_turns(int64_t max_turns);
  /// Runs aliased outputs both apart and in place. `seed` and `ranges` gave the random inputs.
  Recording record(const std::string& name, const runner::VariantInputs& arguments,
                   std::optional<uint64_t> seed, const DrawRanges& ranges);
  /// The same bundle with other code, on the CPU. Null if it has none that this machine can run.
  Recorder* witness();

 private:
  std::string relative(const std::filesystem::path& file) const;

  MessageSink& sink_;
  runner::SharedBundle bundle_;
  runtime::ContextOptions device_;
  std::optional<runtime::Context> context_;
  std::filesystem::path golden_;
  std::shared_ptr<const GoldenWeights> weights_;
  std::unique_ptr<Recorder> witness_;
};

}  // namespace detc::golden
