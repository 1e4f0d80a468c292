#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/bundle.h"
#include "runtime/executor.h"

namespace detc::cuda {

/// Why the GPU `ordinal` can run none of the bundle's targets: nothing if it can run one, and an
/// empty string if the machine has no GPU.
std::optional<std::string> obstacle(const runtime::Bundle& bundle, int ordinal);

/// `bundle` must outlive the executor.
std::unique_ptr<runtime::Executor> make_executor(const runtime::Bundle& bundle,
                                                 const runtime::ContextOptions& options);

}  // namespace detc::cuda
