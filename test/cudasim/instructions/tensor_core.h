#pragma once

#include "ptx/kernel.h"

// How tensor cores add, which NVIDIA does not document. The model is that of Khattak and Mikaitis,
// "Accurate Models of NVIDIA Tensor Cores".
namespace cudasim {

/// The operands of one `mma`, as matrices of bits.
struct MatrixProduct {
  static constexpr int kRows = 16, kColumns = 8, kMaxDepth = 16;

  Type type;  ///< Of `a` and `b`: f16 or bf16.
  int depth;
  uint16_t a[kRows][kMaxDepth], b[kMaxDepth][kColumns];
  uint32_t c[kRows][kColumns];
};

/// Adds a · b to c, as a device of this compute capability does.
void multiply_accumulate(MatrixProduct& product, int capability);

}  // namespace cudasim
