#include "runtime/arguments.h"

#include <algorithm>

#include "support/error.h"

namespace detc::runtime {

ArgumentTable::ArgumentTable(const Variant& variant, const Plan& plan, const Bases& bases)
    : plan_(&plan), empty_(reinterpret_cast<void*>(bases.empty)) {
  std::map<std::string_view, size_t> dims;
  for (const auto& [name, range] : variant.ranges) dims.emplace(name, dims.size());
  for (const auto& [name, place] : dims) dims_.push_back({name});
  for (const Launch& launch : plan.launches) {
    const size_t index = entries_.size();
    entries_.push_back({.start = slots_.size(), .tasks = launch.tasks});
    if (launch.task_formula) task_uses_.push_back({formulas_.add(*launch.task_formula), index});
    for (const Argument& argument : launch.arguments) {
      const Buffer& buffer = plan.buffers[argument.buffer];
      if (buffer.space == Space::Input || buffer.space == Space::Output) {
        buffer_uses_.push_back({slot_of(buffer, variant), index, slots_.size()});
        slots_.push_back(nullptr);
      } else {
        const uintptr_t base = buffer.space == Space::Arena    ? bases.arena
                               : buffer.space == Space::Checks ? bases.checks
                                                               : bases.constants;
        slots_.push_back(reinterpret_cast<void*>(base + buffer.offset));
      }
    }
    for (const std::string& name : launch.sizes) {
      size_uses_.push_back({dims.at(name), index, slots_.size()});
      slots_.push_back(nullptr);
    }
  }
}

bool ArgumentTable::is_skipped(size_t launch) const {
  const Entry& entry = entries_[launch];
  return entry.tasks == 0 ||
         (plan_->launches[launch].alias_copy && slots_[entry.start] == slots_[entry.start + 1]);
}

void ArgumentTable::fill(const Use& use, void* value) {
  if (std::exchange(slots_[use.position], value) != value) entries_[use.launch].changed = true;
}

void ArgumentTable::bind(std::span<const Binding> bindings) {
  for (const Use& use : buffer_uses_) {
    const Binding& binding = bindings[use.source];
    fill(use, binding.bytes > 0 ? binding.data : empty_);
  }
}

void ArgumentTable::resize(const Sizes& sizes) {
  formulas_.evaluate(sizes.dims());
  for (const Use& use : task_uses_) {
    const int64_t tasks = std::max<int64_t>(formulas_[use.source], 0);
    const Launch& launch = plan_->launches[use.launch];
    if (tasks > launch.tasks) {
      fail("at ", sizes.describe(), ", launch ", use.launch, " (", quote(launch.kernel), ") has ",
           tasks, " tasks, and the manifest allows ", launch.tasks);
    }
    Entry& entry = entries_[use.launch];
    if (std::exchange(entry.tasks, tasks) != tasks) entry.changed = true;
  }
  for (Dim& dim : dims_) dim.size = sizes.get(dim.name);
  for (const Use& use : size_uses_) fill(use, reinterpret_cast<void*>(dims_[use.source].size));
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
