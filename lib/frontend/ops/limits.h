#pragma once

#include <cstdint>

#include "frontend/ir/builder.h"

// What a graph may ask for. Below these limits no size or offset overflows 64 bits.
namespace detc {

inline constexpr int64_t kMaxRank = 8;
/// Also of any one size. The other sizes of an empty tensor are held to it too.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
/// The characters of a size's formula, which each of a chain of nodes may double.
inline constexpr size_t kMaxSizeText = 4096;
inline constexpr int64_t kMaxNodes = 1'000'000;
inline constexpr int64_t kMaxJsonDepth = 64;
inline constexpr int64_t kMaxJsonBytes = int64_t{256} << 20;

/// Fails if a tensor of this shape would be too large, with each size at its upper bound.
void check_elements(const Shape& shape);
/// Also fails on too many axes, and on a size that is always negative.
void check_shape(const Shape& shape);
/// Also requires that no size is negative.
void check_shape(Builder& builder, const Shape& shape);

/// Fails if a size has too long a formula.
void check_formulas(const Shape& shape);

/// With a number for each size that has only one value that is not negative.
Shape tightened(Shape shape);
/// Whether a tensor of this shape never has an element.
bool is_empty(const Shape& shape);
/// 1 where a tensor of this shape has elements, and 0 where it is empty.
Size has_elements(const Shape& shape);

}  // namespace detc
