#include "backend/launch/launch_group.h"

#include <algorithm>
#include <map>
#include <set>

#include "backend/cpu/primitives.h"
#include "backend/cpu/schedules.h"
#include "backend/cuda/primitives.h"
#include "backend/cuda/schedules.h"
#include "backend/emit/speculation.h"
#include "support/error.h"

namespace detc {
namespace {

Schedule schedule_kernel(const Kernel& kernel, const Target& target) {
  return target.is_gpu() ? cuda::schedule(kernel, target) : cpu::schedule(kernel, target);
}

const Primitives& primitives_of(const Target& target) {
  return target.is_gpu() ? cuda::primitives() : cpu::primitives();
}

int64_t emit_step(const Kernel& kernel, const Step& step, const Entry& entry) {
  return emit_task(step.kernel ? *step.kernel : kernel, step, primitives_of(current_target()),
                   entry);
}

/// Runs `body(i)` for the i in [first, last) with starts[i] <= task < starts[i + 1].
void search(Reg task, const std::vector<Reg>& starts, size_t first, size_t last,
            const std::function<void(size_t)>& body) {
  if (last - first == 1) return body(first);
  const size_t middle = (first + last) / 2;
  if_then(
      task < starts[middle], [&] { search(task, starts, first, middle, body); },
      [&] { search(task, starts, middle, last, body); });
}

}  // namespace

LaunchGroup::LaunchGroup(std::span<const Kernel> kernels) : kernels_(kernels) {
  std::map<std::pair<NodeId, bool>, size_t> places;
  for (const Kernel& kernel : kernels) {
    std::string description = to_string(kernel);
    if (families_.empty() || families_.back().description != description) {
      families_.push_back({&kernel, std::move(description)});
    }
    std::vector<size_t>& member = families_.back().members.emplace_back();
    for (const Parameter& parameter : kernel.parameters) {
      const auto [entry, added] =
          places.try_emplace({parameter.node, parameter.writes}, parameters_.size());
      if (added) parameters_.push_back(parameter);
      member.push_back(entry->second);
    }
  }
}

std::string LaunchGroup::description() const {
  std::string text;
  for (const Family& family : families_) {
    text += family.description;
    for (const auto& [name, range] : dims_of(*family.kernel)) {
      text += cat(quote(name), " from ", range.low, " to ", range.high, '\n');
    }
    for (const std::vector<size_t>& member : family.members) text += cat("on ", join(member), '\n');
  }
  return text;
}

std::vector<std::string> LaunchGroup::names() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Kernel& kernel : kernels_) {
    for (const std::string& name : kernel.names) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> LaunchGroup::dims() const {
  DimRanges all;
  for (const Family& family : families_) all.merge(dims_of(*family.kernel));
  std::vector<std::string> names;
  for (const auto& [name, range] : all) names.push_back(name);
  return names;
}

LaunchGroup::Scheduled LaunchGroup::schedule(const Target& target) const {
  if (kernels_.size() == 1) {
    const Schedule alone = schedule_kernel(kernels_[0], target);
    Scheduled result{alone.name, {}, alone.workspace_bytes};
    for (const Step& step : alone.steps) {
      result.launchers.push_back(
          {step.launched_tasks(), step.threads, step.resident_blocks,
           [this, step](const Entry& entry) { return emit_step(kernels_[0], step, entry); },
           step.name});
    }
    return result;
  }
  std::vector<Part> parts;
  for (const Family& family : families_) {
    Schedule one = schedule_kernel(*family.kernel, target);
    DETC_ASSERT(one.workspace_bytes == 0);
    for (Step& step : one.steps) {
      DETC_ASSERT(one.steps.size() == 1 || !step.when.empty());  // One of them runs.
      parts.push_back({&family, std::move(step)});
    }
  }
  return {"group", {side_by_side(std::move(parts))}};
}

LaunchGroup::Launcher LaunchGroup::side_by_side(std::vector<Part> parts) {
  Launcher launcher;
  Shape counts;
  for (const auto& [family, step] : parts) {
    counts.push_back(step.launched_tasks() * std::ssize(family->members));
    launcher.tasks += counts.back();
    launcher.threads = std::max(launcher.threads, step.threads);
  }
  launcher.emit = [counts, parts = std::move(parts),
                   threads = launcher.threads](const Entry& entry) {
    SizeValues sizes(entry.sizes);
    const DType dtype = entry.task.dtype();
    std::vector<Reg> starts = {constant(dtype, 0)};
    for (const Size& count : counts) starts.push_back(starts.back() + sizes.value(count, dtype));
    int64_t scratch_bytes = 0;
    search(entry.task, starts, 0, parts.size(), [&](size_t i) {
      const Family& family = *parts[i].family;
      const Step& step = parts[i].step;
      const Reg task = entry.task - starts[i];
      std::vector<std::vector<Pointer>> choices;
      for (const std::vector<size_t>& member : family.members) {
        std::vector<Pointer>& arguments = choices.emplace_back();
        for (const size_t place : member) arguments.push_back(entry.arguments[place]);
      }
      const Reg member =
          choices.size() == 1 ? constant(dtype, 0) : sizes.quotient(task, step.tasks);
      const Entry own{choose(member, choices), task - member * sizes.value(step.tasks, dtype),
                      entry.scratch, entry.sizes};
      // The warps that a narrower member does not need exit, and barriers do not wait for them.
      if_then(
          step.threads < threads ? primitives_of(current_target()).thread_number() < step.threads
                                 : constant(DType::Bool, true),
          [&] { scratch_bytes = std::max(scratch_bytes, emit_step(*family.kernel, step, own)); });
    });
    return scratch_bytes;
  };
  return launcher;
}

std::vector<std::span<const Kernel>> split_into_launches(const std::vector<Kernel>& kernels) {
  std::vector<std::span<const Kernel>> launches;
  for (const Kernel& kernel : kernels) {
    if (!kernel.beside_previous) launches.emplace_back(&kernel, 0);
    launches.back() = {launches.back().data(), launches.back().size() + 1};
  }
  return launches;
}

}  // namespace detc
