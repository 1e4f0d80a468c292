#include "backend/launch/copies.h"

#include <algorithm>

#include "target/extensions.h"

namespace detc {
namespace {

using Launcher = LaunchGroup::Launcher;

bool multiplies_bytes(const Kernel& kernel) {
  return kernel.hero == Hero::ByteDot || kernel.hero == Hero::BlockDot;
}

/// Gives the launcher more tasks, which do nothing.
void lengthen(Launcher& launcher, const Size& tasks) {
  if (launcher.tasks == tasks) return;
  launcher.emit = [own = launcher.tasks, emit = launcher.emit](const Entry& entry) {
    int64_t scratch_bytes = 0;
    if_then(entry.task < SizeValues(entry.sizes).value(own, entry.task.dtype()),
            [&] { scratch_bytes = emit(entry); });
    return scratch_bytes;
  };
  launcher.tasks = tasks;
}

}  // namespace

Copies schedule_copies(const LaunchGroup& group, const Target& target) {
  LaunchGroup::Scheduled plain = group.schedule(target);
  if (target.is_gpu() || std::ranges::none_of(group.kernels(), multiplies_bytes)) {
    return {std::move(plain)};
  }
  LaunchGroup::Scheduled copy = group.schedule(extended(target));
  const size_t count = std::max(plain.launchers.size(), copy.launchers.size());
  const Launcher idle{.emit = [](const Entry&) { return 0; }};
  plain.launchers.resize(count, idle);
  copy.launchers.resize(count, idle);
  for (size_t i = 0; i < count; ++i) {
    const Size tasks = max(plain.launchers[i].tasks, copy.launchers[i].tasks);
    lengthen(plain.launchers[i], tasks);
    lengthen(copy.launchers[i], tasks);
  }
  plain.workspace_bytes = std::max(plain.workspace_bytes, copy.workspace_bytes);
  return {std::move(plain), std::move(copy.launchers)};
}

}  // namespace detc
