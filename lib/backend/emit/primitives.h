#pragma once

#include "backend/llvm/code.h"
#include "opt/kernel/index.h"

namespace detc {

class Frame;

/// What the code that all targets share needs done, and each kind of device does in its own way.
/// `cpu/` and `cuda/` implement it, and a task's `Frame` holds one.
class Primitives {
 public:
  virtual ~Primitives() = default;

  /// The thread's `i32` number among those of its task.
  virtual Reg thread_number() const = 0;
  /// Whether the `bool` of any of the task's threads is true. All of them ask together.
  virtual Reg any_thread(Reg condition) const = 0;
  /// `store`, for a vector of a parameter whose vectors are written one after another.
  virtual void store_in_order(const Frame& frame, int parameter, Pointer address,
                              Reg value) const = 0;
  /// 1 / (step + 1) without a division in the loop, for a step below `kLaneBlock / kLanes`. All
  /// threads of a warp ask together.
  virtual Reg step_reciprocal(const Frame& frame, const Index& step, DType dtype) const = 0;
};

}  // namespace detc
