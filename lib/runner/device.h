#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runner/inputs.h"
#include "runtime/context.h"

namespace detc::runner {

using SharedBundle = std::shared_ptr<const runtime::Bundle>;
/// A bundle's folder, or a bundle that is loaded already.
using BundleOrFolder = std::variant<std::filesystem::path, SharedBundle>;

SharedBundle load_bundle(const BundleOrFolder& bundle, MessageSink& sink);

/// `name` is "auto", "cpu", "cuda" or "cuda:N". A `cpu_target` is run in place of the best one.
runtime::ContextOptions named_device(std::string_view name, const std::string& cpu_target = {});

runtime::Context open_device(SharedBundle bundle, const runtime::ContextOptions& device,
                             MessageSink& sink);

/// "CPU (x86-64-v3, 2 threads)".
std::string placement_text(const runtime::Placement& placement);

/// Whether an output with an `alias` overwrites a copy of its input, or has a buffer of its own.
enum class AliasBuffers : uint8_t { Apart, InPlace };

/// Selects the variant and its sizes, and binds its inputs and new outputs. Both must outlive the
/// runs. An output whose shape a run finds has the shape of its bound, and takes memory only where
/// it is written.
std::vector<NamedTensor> bind_buffers(runtime::Context& context, const VariantInputs& arguments,
                                      AliasBuffers aliases, MessageSink& sink);

/// The outputs of the run that has just ended. They share the bytes of `buffers`.
std::vector<NamedTensor> outputs_in(std::vector<NamedTensor> buffers, runtime::Context& context);

}  // namespace detc::runner
