#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/executor.h"

namespace detc::runtime {

/// The pointers that a plan's launches take, on either device.
class ArgumentTable {
 public:
  /// Where the spaces that the runtime owns start.
  struct Bases {
    uintptr_t constants;
    uintptr_t arena;
    uintptr_t checks;
  };

  ArgumentTable(const Variant& variant, const Plan& plan, const Bases& bases) {
    for (size_t launch = 0; launch < plan.launches.size(); ++launch) {
      starts_.push_back(pointers_.size());
      for (const Argument& argument : plan.launches[launch].arguments) {
        const Buffer& buffer = plan.buffers[argument.buffer];
        if (buffer.space == Space::Input || buffer.space == Space::Output) {
          uses_.push_back({slot_of(buffer, variant), launch, pointers_.size()});
          pointers_.push_back(nullptr);
        } else {
          const uintptr_t base = buffer.space == Space::Arena    ? bases.arena
                                 : buffer.space == Space::Checks ? bases.checks
                                                                 : bases.constants;
          pointers_.push_back(reinterpret_cast<void*>(base + buffer.offset));
        }
      }
    }
  }

  /// Every launch's pointers, one launch after another.
  std::span<void*> pointers() { return pointers_; }
  /// Where those of `launch` start.
  size_t start(size_t launch) const { return starts_[launch]; }

  /// For a launch that is an alias copy: whether it would copy a buffer onto itself.
  bool shares_buffer(size_t launch) const {
    return pointers_[starts_[launch]] == pointers_[starts_[launch] + 1];
  }

  /// Points at the caller's buffers, and calls `changed(launch)` for each pointer that moves.
  template <class Changed>
  void bind(std::span<const Binding> bindings, Changed changed) {
    for (const Use& use : uses_) {
      if (pointers_[use.position] == bindings[use.slot].data) continue;
      pointers_[use.position] = bindings[use.slot].data;
      changed(use.launch);
    }
  }

 private:
  struct Use {
    size_t slot;
    size_t launch;
    size_t position;
  };

  std::vector<void*> pointers_;
  std::vector<size_t> starts_;
  std::vector<Use> uses_;
};

/// The most that any of a target's plans needs.
struct Needs {
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;
  int64_t tasks = 1;
  int streams = 1;
};

inline Needs needs_of(const Manifest& manifest, const std::string& target) {
  Needs needs;
  for (const Variant& variant : manifest.variants) {
    const Plan& plan = variant.targets.at(target);
    needs.arena_bytes = std::max(needs.arena_bytes, plan.arena_bytes);
    needs.streams = std::max(needs.streams, plan.streams);
    for (const Launch& launch : plan.launches) {
      needs.scratch_bytes = std::max(needs.scratch_bytes, launch.scratch_bytes);
      needs.tasks = std::max(needs.tasks, launch.tasks);
    }
  }
  return needs;
}

}  // namespace detc::runtime
