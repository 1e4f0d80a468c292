#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runner/device.h"

// Running a bundle on tensors. It needs neither the optimiser nor LLVM.
namespace detc::runner {

struct RunOptions {
  InputOptions inputs;
  runtime::ContextOptions device;
  /// How often to run. The later runs are compared with the first.
  int repeat = 1;
  /// Unless empty, the safetensors file that gets the outputs.
  std::filesystem::path output;
};

struct RunResult {
  /// Of the first run, in which each output has a buffer of its own. With the taps. Each has
  /// the shape that the run found.
  std::vector<NamedTensor> outputs;
  /// A line per output of the first later run that has other bits.
  std::vector<std::string> faults;
  runtime::Placement placement;
};

/// `detc run`. The faults are also `findings` of the sink.
RunResult run(const BundleOrFolder& bundle, const RunOptions& options, MessageSink& sink);

/// Runs `repeat` times. If an output has an alias, it then runs as often with each such output in
/// its input's buffer. The context must be bound anew afterwards.
RunResult run_and_compare(runtime::Context& context, const VariantInputs& arguments, int repeat,
                          MessageSink& sink);

/// What `RunResult::faults` mean.
std::string disagreement_text(const runtime::Placement& placement);

}  // namespace detc::runner
