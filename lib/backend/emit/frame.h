#pragma once

#include <functional>
#include <vector>

#include "backend/emit/primitives.h"
#include "backend/emit/size_values.h"
#include "backend/llvm/module.h"
#include "opt/kernel/kernel.h"

namespace detc {

/// The variable that counts the lanes of a vector.
inline constexpr int kLaneVariable = -1;
inline Index lanes(int width) { return Index::variable(kLaneVariable, width); }

inline constexpr int64_t kScratchAlignment = 64;

/// One task of a kernel, while its code is emitted: its buffers, its scratch memory, and the
/// registers behind the schedule's index variables. A schedule describes positions as `Index`
/// expressions of those variables, so that what it knows about them simplifies every address.
class Frame {
 public:
  /// The entry's arguments are the kernel's parameters, and then its workspace if it has one.
  /// `doubt` is null unless the task speculates: an `f32` zero that a wrong guess turns into NaN.
  Frame(const Kernel& kernel, const Primitives& primitives, const Entry& entry, const Size& tasks,
        const Variable* doubt = nullptr);

  const Kernel& kernel() const { return kernel_; }
  const Primitives& primitives() const { return primitives_; }
  Pointer parameter(int number) const;
  Pointer workspace() const { return buffers_.back(); }
  const Index& task() const { return task_; }

  /// Names an integer scalar that lies in [0, extent).
  Index variable(Reg value, const Size& extent);
  /// Gives the atoms of kind Data their values.
  using DataReader = std::function<Reg(ExprId)>;
  /// The index's value, in `i32` where that is enough and is cheaper, and else in `i64`.
  Reg value(const Index& index, const DataReader& data = {}) const;
  Reg value(const Index& index, DType dtype, const DataReader& data = {}) const;
  /// `base + index`, for an index that is the same in all lanes.
  Pointer address(Pointer base, const Index& index, const DataReader& data = {}) const;
  /// The `bool` value of a bound: a scalar if all lanes agree, and undefined if it always holds.
  Reg holds(const Bound& bound, const DataReader& data = {}) const;
  /// Runs `body` if the bound, which is the same in all lanes, holds: `{i, n}` for
  /// 0 <= i < n, or `equals(i, j)`.
  void only_if(const Bound& bound, const Body& body) const;
  /// Runs `then` or `otherwise`, by the sizes of the run.
  void if_sizes(const Condition& condition, const Body& then, const Body& otherwise = {}) const;
  /// min(index, extent - 1), for an extent that is not 0.
  Index clamp(const Index& index, const Size& extent);

  /// Loops over [first, last), which lies within [0, extent).
  void loop(Reg first, Reg last, const Size& extent, const std::function<void(const Index&)>& body);
  void loop(const Size& extent, const std::function<void(const Index&)>& body);

  /// Room in the task's scratch memory, aligned to kScratchAlignment and not initialised.
  Pointer allocate(DType dtype, int64_t count);
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// If the task speculates, has it run again unless all lanes of `x` are finite.
  void confirm_finite(Reg x) const;

 private:
  Reg atom_value(const Atom& atom, DType dtype, const DataReader& data) const;

  const Kernel& kernel_;
  const Primitives& primitives_;
  std::vector<Pointer> buffers_;
  std::vector<Reg> variables_;
  Index task_;
  Pointer scratch_;
  int64_t scratch_bytes_ = 0;
  const Variable* doubt_;
  mutable SizeValues sizes_;
};

/// The number of lanes that `index` counts, or 1.
int width_of(const Index& index);
/// The conjunction of two masks, either of which may be undefined for "all".
Reg both(Reg a, Reg b);

}  // namespace detc
