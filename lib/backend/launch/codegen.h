#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "backend/launch/launch_group.h"
#include "backend/llvm/module.h"
#include "bundle/manifest.h"
#include "opt/fusion/fusion.h"

namespace detc {

/// Turns programs into the code and the plans of one target. Equal kernels share their code, also
/// between programs.
class CodeGenerator {
 public:
  /// A plan uses at most `streams`.
  CodeGenerator(const Target& target, int streams)
      : target_(target), streams_(streams), module_(target) {}

  /// `constant_offsets` says where each Constant that a kernel reads lies in the bundle.
  /// The outputs in `in_place` always share the buffers of their aliases.
  Plan add(const Program& program, const std::map<NodeId, int64_t>& constant_offsets,
           const std::set<int64_t>& in_place = {});
  Module& module() { return module_; }

 private:
  struct Compiled {
    /// Without their nodes and arguments.
    std::vector<Launch> launches;
    int64_t workspace_bytes = 0;
  };

  Compiled compile(const LaunchGroup& group);

  Target target_;
  int streams_;
  Module module_;
  std::map<std::string, Compiled> compiled_;
  int functions_ = 0;
};

}  // namespace detc
