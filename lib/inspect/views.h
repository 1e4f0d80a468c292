#pragma once

#include <string>

#include "bundle/step_queries.h"
#include "support/text.h"

// The three ways in which `detc inspect` shows a bundle.
namespace detc::inspect {

/// With only the variants that allow all of `dims`, and only `target` unless that is empty. Fails
/// if nothing would be left. Where `dims` gives each range of a variant its size, they join its
/// `dims`, and its shapes, ranges of values and tasks are those at these sizes, unless they have
/// found dimensions.
Manifest select(Manifest manifest, const DimValues& dims, const std::string& target);

std::string text_view(const Manifest& manifest);
std::string json_view(const Manifest& manifest);
/// For Graphviz: a box per launch, a lane per stream, a dashed arrow per wait, and a frame per loop
/// and branch.
std::string dot_view(const Manifest& manifest);

/// "12", "12 x 128" on a GPU, and "up to 12" if the number depends on sizes.
inline std::string tasks_text(const Launch& launch) {
  if (launch.tasks == 0) return "skipped";
  return cat(launch.task_formula ? "up to " : "", launch.tasks,
             launch.threads > 1 ? cat(" x ", launch.threads) : "");
}

/// One line, without the steps inside it, such as `if n <= 8, for "y"`. It may need `printable`.
std::string step_text(const PlanStep& step);

enum class BufferUse : uint8_t { Read, Write };

/// The total size of the buffers that a launch reads, or writes, in whole or part.
inline int64_t bytes_of(const Plan& plan, const Launch& launch, BufferUse use) {
  int64_t bytes = 0;
  for (const Argument& argument : launch.arguments) {
    if (argument.writes == (use == BufferUse::Write)) bytes += plan.buffers[argument.buffer].bytes;
  }
  return bytes;
}

}  // namespace detc::inspect
