#pragma once

#include <cstdint>

#include "tensor/tensor.h"

// What a graph may ask for. Below these limits no size or offset overflows 64 bits.
namespace detc {

inline constexpr int64_t kMaxRank = 8;
/// Also of any one size. The other sizes of an empty tensor are held to it too.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
inline constexpr int64_t kMaxNodes = 1'000'000;
inline constexpr int64_t kMaxJsonDepth = 64;
inline constexpr int64_t kMaxJsonBytes = int64_t{256} << 20;

/// Fails if a tensor of this shape would be too large.
void check_elements(const Dims& shape);
/// Also fails on a negative size and on too many axes.
void check_shape(const Dims& shape);

}  // namespace detc
