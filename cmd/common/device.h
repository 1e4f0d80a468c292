#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/inputs.h"
#include "runtime/context.h"

namespace detc::cli {

struct DeviceFlags {
  std::string device = "auto";
  int threads = 0;
  std::string cpu_isa;
  bool no_cuda_graph = false;
};

std::shared_ptr<const runtime::Bundle> load_bundle(const std::string& folder);

runtime::Context open_device(std::shared_ptr<const runtime::Bundle> bundle,
                             const DeviceFlags& flags);

/// "CPU (x86-64-v3, 2 threads)".
std::string placement_text(const runtime::Placement& placement);

/// Whether an output with an `alias` overwrites a copy of its input, or has a buffer of its own.
enum class Aliases : uint8_t { Apart, InPlace };

/// Selects the request's variant, and binds its inputs and new outputs. The request and the outputs
/// must outlive the runs.
std::vector<NamedTensor> bind_buffers(runtime::Context& context, const Request& request,
                                      Aliases aliases = Aliases::Apart);

}  // namespace detc::cli
