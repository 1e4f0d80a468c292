#include "runtime/arguments.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace detc::runtime {

ArgumentTable::ArgumentTable(const Variant& variant, const Plan& plan, const Bases& bases)
    : variant_(variant),
      plan_(plan),
      outline_(plan),
      empty_(reinterpret_cast<void*>(bases.empty)),
      formulas_(variant) {
  for (const Outline::Stage& stage : outline_.stages()) {
    DETC_ASSERT(stage.first == starts_.size());
    add_stage(stage, bases);
  }
  starts_.push_back(slots_.size());
  tasks_ = counted_;
}

void ArgumentTable::add_stage(const Outline::Stage& launches, const Bases& bases) {
  Stage& stage = stages_.emplace_back();
  std::map<size_t, Dim> dims;
  std::map<size_t, Count> counts;
  for (size_t index = launches.first; index < launches.last; ++index) {
    const Launch& launch = plan_.launches[index];
    starts_.push_back(slots_.size());
    counted_.push_back(launch.tasks);
    for (const Argument& argument : launch.arguments) {
      const Buffer& buffer = plan_.buffers[argument.buffer];
      if (buffer.space == Space::Input || buffer.space == Space::Output) {
        buffer_uses_.push_back(
            {slot_of(buffer, variant_), stages_.size() - 1, index, slots_.size()});
        slots_.push_back(nullptr);
      } else {
        const uintptr_t base = buffer.space == Space::Arena    ? bases.arena
                               : buffer.space == Space::Checks ? bases.checks
                                                               : bases.constants;
        slots_.push_back(reinterpret_cast<void*>(base + buffer.offset));
      }
    }
    for (const std::string& name : launch.sizes) {
      dims[formulas_.dim(name)].slots.push_back(slots_.size());
      slots_.push_back(nullptr);
    }
    if (launch.task_formula) counts[formulas_.add(*launch.task_formula)].launches.push_back(index);
  }
  for (auto& [formula, count] : counts) {
    for (const std::string& name : plan_.launches[count.launches[0]].task_formula->names()) {
      dims[formulas_.dim(name)].counts.push_back(stage.counts.size());
    }
    stage.counts.emplace_back(std::move(count)).formula = formula;
  }
  for (auto& [number, dim] : dims) stage.dims.emplace_back(std::move(dim)).number = number;
}

void ArgumentTable::bind(std::span<const Binding> bindings) {
  for (const BufferUse& use : buffer_uses_) {
    const Binding& binding = bindings[use.binding];
    void* const data = binding.bytes > 0 ? binding.data : empty_;
    if (std::exchange(slots_[use.slot], data) != data) ++stages_[use.stage].changes;
    choose_tasks(stages_[use.stage], use.launch);
  }
}

void ArgumentTable::resize(const Sizes& sizes) {
  std::ranges::copy(sizes.numbered(), formulas_.sizes().begin());
}

void ArgumentTable::update(size_t stage) {
  Stage& own = stages_[stage];
  for (Dim& dim : own.dims) {
    const int64_t size = formulas_.sizes()[dim.number];
    if (std::exchange(dim.size, size) == size) continue;
    ++own.changes;
    for (const size_t slot : dim.slots) slots_[slot] = reinterpret_cast<void*>(size);
    for (const size_t count : dim.counts) own.counts[count].is_stale = own.has_stale_counts = true;
  }
  if (own.has_stale_counts) count_tasks(own);
}

void ArgumentTable::count_tasks(Stage& stage) {
  for (Count& count : stage.counts) {
    if (!count.is_stale) continue;
    const int64_t tasks = std::max<int64_t>(formulas_.evaluate(count.formula), 0);
    for (const size_t index : count.launches) {
      const Launch& launch = plan_.launches[index];
      if (tasks > launch.tasks) {
        fail("at ", formulas_.describe(count.formula), ", launch ", index, " (",
             quote(launch.kernel), ") has ", tasks, " tasks, and the manifest allows ",
             launch.tasks);
      }
      counted_[index] = tasks;
      choose_tasks(stage, index);
    }
    count.is_stale = false;
  }
  stage.has_stale_counts = false;
}

void ArgumentTable::choose_tasks(Stage& stage, size_t launch) {
  const size_t start = starts_[launch];
  const bool is_idle = plan_.launches[launch].alias_copy && slots_[start] == slots_[start + 1];
  const int64_t tasks = is_idle ? 0 : counted_[launch];
  if (std::exchange(tasks_[launch], tasks) != tasks) ++stage.changes;
}

Needs needs_of(const Manifest& manifest, const std::string& target) {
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
