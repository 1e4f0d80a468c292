#pragma once

#include "frontend/onnx/draft/terms.h"

// ONNX's integers of 2 and 4 bits. A term of such a type is `i8` or `u8`, holds only the type's
// values, and is marked with its width.
namespace detc::onnx {

/// ONNX's name for a narrow type, and else the dtype's.
std::string to_string(const ElementType& type);
ElementType element_type(Term x);

/// The type's values, if it is narrow.
std::optional<ValueRange> narrow_range(const ElementType& type);

/// Marks x, whose values fit. A width of 0 changes nothing.
Term as_narrow(Term x, int bits);
/// A narrow type takes an integer's low bits. ONNX leaves open what a float that does not fit
/// gives, and its tests expect 0.
Term cast(Term x, const ElementType& type);

}  // namespace detc::onnx
