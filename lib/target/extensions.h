#pragma once

#include <string>

#include "target/target.h"

// Each CPU target has one extension, with dot products of bytes, that only some of its CPUs have.
// A kernel that gains by it is in the target's code twice, and the runtime picks the copy.
namespace detc {

/// "vnni" or "dotprod". Empty for any name but a CPU target's.
std::string extension_of(const std::string& target);
/// "x86-64-v4" for "x86-64-v4+vnni". Any name but a target's with its own extension stays as it is.
std::string plain_target(const std::string& name);
/// The CPU target with its extension.
Target extended(Target target);
/// The name of a kernel's copy for an extension.
inline std::string extended_kernel(const std::string& kernel, const std::string& extension) {
  return kernel + '.' + extension;
}

}  // namespace detc
