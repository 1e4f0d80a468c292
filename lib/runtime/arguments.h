#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/executor.h"
#include "runtime/formula_table.h"
#include "runtime/sizes.h"

namespace detc::runtime {

/// What a kernel may read of a buffer that has no elements.
alignas(kBufferAlignment) inline constexpr std::byte kEmptyBuffer[kBufferAlignment] = {};

/// What a plan's launches are given on either device: their pointers, sizes and numbers of tasks.
/// Only the constructor and failures allocate.
class ArgumentTable {
 public:
  /// Where the spaces that the runtime owns start.
  struct Bases {
    uintptr_t constants;
    uintptr_t arena;
    uintptr_t checks;
    uintptr_t empty;  ///< `kEmptyBuffer`, on the device.
  };

  ArgumentTable(const Variant& variant, const Plan& plan, const Bases& bases);

  /// Points at the caller's buffers.
  void bind(std::span<const Binding> bindings);
  /// Takes the sizes of later runs. Throws if a launch would have more tasks than its bound.
  void resize(const Sizes& sizes);

  /// Every launch's pointers and then its sizes, one launch after another.
  std::span<void*> slots() { return slots_; }
  /// Where those of `launch` start.
  size_t start(size_t launch) const { return entries_[launch].start; }
  int64_t tasks(size_t launch) const { return entries_[launch].tasks; }
  /// Whether it has no tasks, or is an alias copy of a buffer onto itself.
  bool is_skipped(size_t launch) const;

  /// Whether its slots or tasks have changed since `mark_seen`.
  bool has_changed(size_t launch) const { return entries_[launch].changed; }
  void mark_seen(size_t launch) { entries_[launch].changed = false; }

 private:
  struct Entry {
    size_t start;
    int64_t tasks;
    bool changed = false;
  };

  struct Use {
    size_t source;  ///< Which binding, dimension or formula.
    size_t launch;
    size_t position = 0;  ///< In `slots_`.
  };

  struct Dim {
    std::string_view name;
    int64_t size = 0;
  };

  void fill(const Use& use, void* value);

  const Plan* plan_;
  void* empty_;
  std::vector<Entry> entries_;
  std::vector<void*> slots_;
  std::vector<Dim> dims_;
  FormulaTable formulas_;
  std::vector<Use> buffer_uses_;
  std::vector<Use> size_uses_;
  std::vector<Use> task_uses_;
};

/// The most that any of a target's plans needs.
struct Needs {
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;
  int64_t tasks = 1;
  int streams = 1;
};

Needs needs_of(const Manifest& manifest, const std::string& target);

}  // namespace detc::runtime
