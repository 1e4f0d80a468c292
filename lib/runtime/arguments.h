#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/executor.h"
#include "runtime/formula_table.h"
#include "runtime/outline.h"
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

  const Variant& variant() const { return variant_; }
  const Plan& plan() const { return plan_; }
  const Outline& outline() const { return outline_; }
  /// It has the sizes that `update` uses.
  FormulaTable& formulas() { return formulas_; }

  /// Points at the caller's buffers.
  void bind(std::span<const Binding> bindings);
  void resize(const Sizes& sizes);
  /// Gives the launches of a stage the present sizes, which mean nothing to a stage that is not
  /// about to run. Throws if a launch would have more tasks than its bound.
  void update(size_t stage);
  /// It grows whenever a slot or a number of tasks of the stage changes.
  uint64_t changes(size_t stage) const { return stages_[stage].changes; }

  /// Every launch's pointers and then its sizes, one launch after another.
  std::span<void* const> slots() const { return slots_; }
  /// Where those of `launch` start, which may be one past the last.
  size_t start(size_t launch) const { return starts_[launch]; }
  /// By launch. 0 skips one, as it does an alias copy of a buffer onto itself.
  std::span<const int64_t> tasks() const { return tasks_; }

 private:
  /// A dimension that a stage depends on.
  struct Dim {
    size_t number = 0;
    int64_t size = 0;
    std::vector<size_t> slots;
    std::vector<size_t> counts;
  };

  /// The launches of a stage that share a task formula.
  struct Count {
    size_t formula = 0;
    std::vector<size_t> launches;
    bool is_stale = true;
  };

  struct Stage {
    std::vector<Dim> dims;
    std::vector<Count> counts;
    bool has_stale_counts = true;
    uint64_t changes = 1;
  };

  struct BufferUse {
    size_t binding, stage, launch, slot;
  };

  void add_stage(const Outline::Stage& launches, const Bases& bases);
  void count_tasks(Stage& stage);
  void choose_tasks(Stage& stage, size_t launch);

  const Variant& variant_;
  const Plan& plan_;
  Outline outline_;
  void* empty_;
  FormulaTable formulas_;
  std::vector<Stage> stages_;
  std::vector<BufferUse> buffer_uses_;
  std::vector<void*> slots_;
  std::vector<size_t> starts_;
  std::vector<int64_t> counted_;  ///< The tasks of each launch, whatever its buffers are.
  std::vector<int64_t> tasks_;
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
