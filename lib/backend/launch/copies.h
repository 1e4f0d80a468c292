#pragma once

#include "backend/launch/launch_group.h"

namespace detc {

/// A group's launches for a target, and for the target with its extension. One plan serves both:
/// the launches match in number and in tasks, and the workspace suffices for either.
struct Copies {
  LaunchGroup::Scheduled plain;
  /// Empty unless the group gains by the extension.
  std::vector<LaunchGroup::Launcher> extended;
};

Copies schedule_copies(const LaunchGroup& group, const Target& target);

}  // namespace detc
