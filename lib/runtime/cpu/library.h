#pragma once

#include <map>
#include <span>
#include <string>

#include "bundle/manifest.h"
#include "runtime/cpu/machine.h"

namespace detc::cpu {

/// A private copy of a target's shared object, ready to run.
///
/// The object needs no other, so it is mapped here and not by `dlopen`. That would match it with
/// earlier objects by name and inode, which a file in memory cannot keep unique, and would give
/// debuggers a path that means something else in their process. No descriptor stays open.
class Library {
 public:
  /// `path` names the object in errors.
  Library(std::span<const std::byte> object, std::string path);

  CpuKernel kernel(const std::string& name) const;

 private:
  std::string path_;
  Pages image_;
  std::map<std::string, CpuKernel> kernels_;
};

}  // namespace detc::cpu
