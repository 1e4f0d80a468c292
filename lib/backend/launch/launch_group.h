#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/emit/schedule.h"
#include "backend/llvm/module.h"

namespace detc {

/// The kernels of one launch, side by side: usually one. Each has a range of the launch's tasks,
/// and equal neighbours share their code.
class LaunchGroup {
 public:
  explicit LaunchGroup(std::span<const Kernel> kernels);

  std::span<const Kernel> kernels() const { return kernels_; }
  /// Each buffer once. A workspace is passed after them.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  /// Equal for two groups exactly when one function can serve both.
  std::string description() const;
  std::vector<std::string> names() const;
  /// The ranged dimensions that its code is given, in order.
  std::vector<std::string> dims() const;

  /// One launch of the group. Only a kernel that is alone may need several, or a workspace.
  struct Launcher {
    Size tasks;
    int threads = 1;
    int resident_blocks = 1;
    /// Emits one task, and returns the scratch memory that it needs.
    std::function<int64_t(const Entry&)> emit;
    /// See `Step::name`.
    std::string name;
  };
  struct Scheduled {
    std::string name;
    std::vector<Launcher> launchers;
    int64_t workspace_bytes = 0;
  };
  /// The result refers to the group.
  Scheduled schedule(const Target& target) const;

 private:
  /// Equal kernels, and for each of them its parameters' places among the group's.
  struct Family {
    const Kernel* kernel;
    std::string description;
    std::vector<std::vector<size_t>> members;
  };

  /// A step that all of a family's members run.
  struct Part {
    const Family* family;
    Step step;
  };

  static Launcher side_by_side(std::vector<Part> parts);

  std::span<const Kernel> kernels_;
  std::vector<Parameter> parameters_;
  std::vector<Family> families_;
};

/// Cuts a program's kernels where `beside_previous` is false.
std::vector<std::span<const Kernel>> split_into_launches(const std::vector<Kernel>& kernels);

}  // namespace detc
