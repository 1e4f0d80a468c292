#pragma once

#include <vector>

#include "bundle/manifest_checks.h"

namespace detc {

/// Where a plan may read something other than what it wrote:
///   - two buffers that share bytes of the arena live at once. A buffer lives from its first use to
///     its last, and through the whole body of a loop if it is used both in that and outside;
///   - a buffer is read, or an output is returned, before it is written on some path;
///   - an input is read after the stage that wrote the output which may share its buffer.
/// Each origin is a JSON path within the plan, which must have passed `check_manifest`.
std::vector<Finding> check_lifetimes(const Variant& variant, const Plan& plan);

}  // namespace detc
