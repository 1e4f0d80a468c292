#include "frontend/ir/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "tensor/float16.h"

namespace detc {
namespace {

/// Rounds once, from the element's own value.
template <class Float>
Float to_float(uint64_t bits, DType dtype) {
  switch (dtype) {
    case DType::Bool: return bits != 0 ? 1 : 0;
    case DType::F16: return f16_to_f32(bits);
    case DType::BF16: return bf16_to_f32(bits);
    case DType::F32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::F64: return static_cast<Float>(std::bit_cast<double>(bits));
    default: return is_signed(dtype) ? Float(sign_extend(bits, dtype)) : Float(bits);
  }
}

uint64_t saturate(double number, DType dtype) {
  const double above = std::ldexp(1.0, std::bit_width(highest_integer(dtype)));
  if (std::isnan(number)) return 0;
  if (number >= above) return highest_integer(dtype);
  if (number <= (is_signed(dtype) ? -above : 0)) return lowest_integer(dtype);
  if (is_unsigned(dtype)) return static_cast<uint64_t>(number);
  return static_cast<uint64_t>(static_cast<int64_t>(number)) & bit_mask(dtype);
}

uint64_t to_integer(uint64_t bits, DType from, DType to) {
  if (is_float(from)) return saturate(number_of(bits, from), to);
  if (from == DType::Bool) return bits != 0 ? 1 : 0;
  return (is_signed(from) ? sign_extend(bits, from) : bits) & bit_mask(to);
}

}  // namespace

uint64_t convert_bits(uint64_t bits, DType from, DType to) {
  if (to == DType::Bool) return number_of(bits, from) != 0 ? 1 : 0;
  if (is_integer(to)) return to_integer(bits, from, to);
  if (to == DType::F64) {
    const double wide = number_of(bits, from);
    return std::isnan(wide) ? canonical_nan(to) : std::bit_cast<uint64_t>(wide);
  }
  const auto single = to_float<float>(bits, from);
  if (to == DType::F16) return f32_to_f16(single);
  if (to == DType::BF16) return f32_to_bf16(single);
  return std::isnan(single) ? canonical_nan(to) : std::bit_cast<uint32_t>(single);
}

uint64_t bits_of(double number, DType dtype) {
  return convert_bits(std::bit_cast<uint64_t>(number), DType::F64, dtype);
}

double number_of(uint64_t bits, DType dtype) { return to_float<double>(bits, dtype); }

Tensor with_plain_bools(const Tensor& tensor) {
  const auto is_plain = [](std::byte byte) { return byte <= std::byte{1}; };
  if (tensor.type().dtype != DType::Bool || std::ranges::all_of(tensor.bytes(), is_plain))
    return tensor;
  Tensor plain(tensor.type());
  std::ranges::transform(tensor.bytes(), plain.mutable_data(),
                         [](std::byte byte) { return std::min(byte, std::byte{1}); });
  return plain;
}

std::string format_element(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (is_signed(dtype)) return std::to_string(sign_extend(bits, dtype));
  if (is_unsigned(dtype)) return std::to_string(bits);
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  char* const end = dtype == DType::F64
                        ? std::to_chars(text.data(), last, number_of(bits, dtype)).ptr
                        : std::to_chars(text.data(), last, to_float<float>(bits, dtype)).ptr;
  return {text.data(), end};
}

}  // namespace detc
