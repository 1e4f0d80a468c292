#pragma once

#include <string>

#include "bundle/manifest.h"

// The three ways in which `detc inspect` shows a bundle.
namespace detc::inspect {

/// With only the variants that have all of `dims`, and only `target` unless that is empty. Fails
/// if nothing would be left.
Manifest select(Manifest manifest, const DimValues& dims, const std::string& target);

std::string text_view(const Manifest& manifest);
std::string json_view(const Manifest& manifest);
/// For Graphviz: a box per launch, a lane per stream, and a dashed arrow per wait.
std::string dot_view(const Manifest& manifest);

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
