#pragma once

#include <string>

#include "bundle/manifest.h"

// The three ways in which `detc inspect` shows a bundle.
namespace detc::cli {

std::string text_view(const Manifest& manifest);
std::string json_view(const Manifest& manifest);
/// For Graphviz: a box per launch, a lane per stream, and a dashed arrow per wait.
std::string dot_view(const Manifest& manifest);

enum class Access : uint8_t { Read, Write };

/// The total size of the buffers that a launch reads, or writes, in whole or part.
inline int64_t bytes_of(const Plan& plan, const Launch& launch, Access access) {
  int64_t bytes = 0;
  for (const Argument& argument : launch.arguments) {
    if (argument.writes == (access == Access::Write)) bytes += plan.buffers[argument.buffer].bytes;
  }
  return bytes;
}

}  // namespace detc::cli
