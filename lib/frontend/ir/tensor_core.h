#pragma once

#include "target/profile.h"

namespace detc {

/// How one family of tensor cores adds a block of products: see docs/profiles.md.
struct TensorCore {
  int products;       ///< In a block.
  int fraction_bits;  ///< That a term keeps, counted from the block's exponent.
  int least_exponent;
};

/// For any profile but Portable.
constexpr TensorCore tensor_core_of(Profile profile) {
  return profile == Profile::Sm80 ? TensorCore{8, 24, -132} : TensorCore{16, 25, -133};
}

}  // namespace detc
