#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/manifest_checks.h"
#include "target/profile.h"

namespace detc {

struct PtxAudit {
  /// Each instruction whose result the PTX ISA does not fix. An origin is a line number.
  std::vector<Finding> findings;
  std::set<std::string> kernels;
};

/// A profile other than Portable also fixes the result of an `mma` of halves into `f32`.
PtxAudit audit_ptx(std::string_view ptx, Profile profile = Profile::Portable);

}  // namespace detc
