#pragma once

#include <cstdint>
#include <string>

#include "tensor/tensor.h"

// Single elements on the host, held as their bits, zero-extended.
namespace detc {

/// The bits that an element of `dtype` has.
constexpr uint64_t bit_mask(DType dtype) { return ~uint64_t{0} >> (64 - 8 * size_of(dtype)); }
constexpr uint64_t sign_bit(DType dtype) { return uint64_t{1} << (8 * size_of(dtype) - 1); }

/// The value of a signed integer's bits.
constexpr int64_t sign_extend(uint64_t bits, DType dtype) {
  return static_cast<int64_t>((bits ^ sign_bit(dtype)) - sign_bit(dtype));
}

/// The bits of the lowest and highest values of `bool` or an integer dtype.
constexpr uint64_t lowest_integer(DType dtype) { return is_signed(dtype) ? sign_bit(dtype) : 0; }
constexpr uint64_t highest_integer(DType dtype) {
  return dtype == DType::Bool ? 1 : bit_mask(dtype) >> (is_signed(dtype) ? 1 : 0);
}

/// An integer as an index. A `u64` too large for that becomes the largest index.
constexpr int64_t index_of(uint64_t bits, DType dtype) {
  if (is_signed(dtype)) return sign_extend(bits, dtype);
  return bits > INT64_MAX ? INT64_MAX : static_cast<int64_t>(bits);
}

/// What the op Convert gives.
uint64_t convert_bits(uint64_t bits, DType from, DType to);
/// An `f64`, converted to `dtype`.
uint64_t bits_of(double number, DType dtype);
/// An element, converted to `f64`.
double number_of(uint64_t bits, DType dtype);

/// `tensor`, or a copy of it if it has a `bool` that is neither 0 nor 1, with 1 there.
Tensor with_plain_bools(const Tensor& tensor);

/// The shortest text that tells the element's value.
std::string format_element(uint64_t bits, DType dtype);

}  // namespace detc
