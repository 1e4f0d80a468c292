#pragma once

#include <memory>

#include "runtime/bundle.h"
#include "runtime/executor.h"

namespace detc::cuda {

/// Whether there is a driver, and the GPU `ordinal` can run one of the bundle's targets.
bool can_run(const runtime::Bundle& bundle, int ordinal);

/// `bundle` must outlive the executor.
std::unique_ptr<runtime::Executor> make_executor(const runtime::Bundle& bundle,
                                                 const runtime::ContextOptions& options);

}  // namespace detc::cuda
