#pragma once

#include <vector>

#include "backend/llvm/code.h"
#include "frontend/ir/tensor_core.h"

namespace detc::cpu {

/// Emits what a profile's tensor cores do with one block of products, to the bit.
///
/// Operands are first packed into memory, as `f32` values followed by their exponents, so that
/// taking a half apart is paid for once and not in every product.
class TensorCoreCode {
 public:
  explicit TensorCoreCode(Profile profile) : core_(tensor_core_of(profile)) {}

  /// The products in a block. Pad a short one with zeros, in both operands.
  int products() const { return core_.products; }
  /// The 32-bit words that a packed block takes, for a row or for each lane of columns.
  int words() const { return products() + products() / 2; }

  /// Packs a block of the left operand: `halves` has a lane for each product.
  void pack_row(Pointer to, Reg halves) const;
  /// Packs a block of the right operand: a vector for each product, with a lane for each column.
  void pack_columns(Pointer to, const std::vector<Reg>& halves) const;

  /// The accumulators after a block. `sums` has an `f32` vector for each pair of a packed row and
  /// packed columns, row-major. Four of them keep a CPU busy. A NaN has any payload.
  std::vector<Reg> add_block(const std::vector<Reg>& sums, const std::vector<Pointer>& rows,
                             const std::vector<Pointer>& columns) const;

 private:
  TensorCore core_;
};

}  // namespace detc::cpu
