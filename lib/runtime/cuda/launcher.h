#pragma once

#include <span>
#include <vector>

#include "runtime/arguments.h"
#include "runtime/cuda/gpu.h"

namespace detc::cuda {

/// What the launches of one stage are given, from its first on, as an `ArgumentTable` has it.
struct StageArguments {
  const int64_t* tasks;
  void* const* slots;
};

/// Puts a plan's kernels on streams, one by one. Every call needs the GPU's context to be current,
/// and only the constructor allocates.
class Launcher {
 public:
  /// `sides` are the plan's streams from 1 on.
  Launcher(const Gpu& gpu, const Module& module, const runtime::ArgumentTable& arguments,
           std::span<const Stream> sides);

  /// What the table has for a stage now.
  StageArguments present(size_t stage) const;
  /// Valid until the next call.
  const KernelNodeParams& describe(size_t launch, int64_t tasks, void* const* slots);

  void launch(size_t launch, int64_t tasks, void* const* slots, CUstream_st* stream);
  /// `stream` is the plan's stream 0. The others that the stage uses are forked from it and joined
  /// to it.
  void launch_stage(size_t stage, StageArguments given, CUstream_st* stream);

 private:
  struct Kernel {
    CUfunc_st* function;
    Event finished;  ///< Only if a launch waits for this one.
  };

  void launch_forked(size_t stage, StageArguments given, CUstream_st* stream);
  /// Makes `follower` wait for all that is now on `leader`.
  Result follow(CUstream_st* follower, CUstream_st* leader) const;

  const runtime::ArgumentTable& arguments_;
  std::span<const Stream> sides_;
  std::vector<Kernel> kernels_;
  std::vector<std::vector<CUstream_st*>> sides_of_stage_;
  Event mark_;
  KernelNodeParams described_{};
  std::vector<void*> parameters_;  ///< The address of each slot of `described_`.
};

}  // namespace detc::cuda
