#pragma once

#include <map>
#include <string>

#include "backend/llvm/code.h"
#include "frontend/ir/size.h"

namespace detc {

struct Factor;

/// Computes sizes from a kernel's dimensions, each once and at the start of its function, so that
/// no loop pays for them.
class SizeValues {
 public:
  explicit SizeValues(std::map<std::string, Reg> dims) : dims_(std::move(dims)) {}

  /// A scalar of an integer dtype, wrapped if it does not fit.
  Reg value(const Size& size, DType dtype);
  /// `dividend` / max(`divisor`, 1). The dividend is an `i32` or `i64` that is not negative.
  Reg quotient(Reg dividend, const Size& divisor);

 private:
  Reg compute(const Size& size);
  Reg compute(const Factor& factor);

  std::map<std::string, Reg> dims_;
  std::map<Size, Reg, SizeOrder> known_;
};

}  // namespace detc
