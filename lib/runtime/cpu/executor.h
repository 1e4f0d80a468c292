#pragma once

#include <memory>

#include "runtime/bundle.h"
#include "runtime/executor.h"

namespace detc::cpu {

/// `bundle` must outlive the executor.
std::unique_ptr<runtime::Executor> make_executor(const runtime::Bundle& bundle,
                                                 const runtime::ContextOptions& options);

}  // namespace detc::cpu
