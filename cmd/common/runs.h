#pragma once

#include <string>
#include <vector>

#include "common/device.h"

namespace detc::cli {

struct Runs {
  /// Of the first run, in which each output has a buffer of its own.
  std::vector<NamedTensor> outputs;
  /// A line per output of the first later run that has other bits.
  std::vector<std::string> faults;
};

/// Runs `repeat` times. If an output has an alias, it then runs as often with each such output in
/// its input's buffer. The context must be bound anew afterwards.
Runs run_request(runtime::Context& context, const Request& request, int repeat = 1);

/// What `Runs::faults` mean.
std::string disagreement_text(const runtime::Placement& placement);

}  // namespace detc::cli
