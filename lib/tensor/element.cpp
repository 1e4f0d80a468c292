#include "tensor/element.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "support/text.h"
#include "tensor/float16.h"

namespace detc {
namespace {

template <class Number, class... Format>
std::string digits(Number number, Format... format) {
  char text[64];
  return {text, std::to_chars(text, text + sizeof text, number, format...).ptr};
}

}  // namespace

long double value_at(const Tensor& tensor, int64_t element) {
  const uint64_t bits = tensor.bits(element);
  switch (tensor.type().dtype) {
    case DType::Bool: return bits != 0;
    case DType::I8: return static_cast<int8_t>(bits);
    case DType::I16: return static_cast<int16_t>(bits);
    case DType::I32: return static_cast<int32_t>(bits);
    case DType::I64: return static_cast<int64_t>(bits);
    case DType::F16: return f16_to_f32(bits);
    case DType::BF16: return bf16_to_f32(bits);
    case DType::F32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::F64: return std::bit_cast<double>(bits);
    default: return bits;
  }
}

std::string text_at(const Tensor& tensor, int64_t element) {
  const DType dtype = tensor.type().dtype;
  const long double value = value_at(tensor, element);
  if (dtype == DType::Bool) return value != 0 ? "true" : "false";
  if (is_integer(dtype)) return number_text(value);
  if (std::isnan(value)) {
    const uint64_t bits = tensor.bits(element);
    return bits == canonical_nan(dtype) ? "nan" : cat("nan(0x", digits(bits, 16), ')');
  }
  return dtype == DType::F64 ? digits(static_cast<double>(value))
                             : digits(static_cast<float>(value));
}

std::string position_text(const Dims& shape, int64_t element) {
  Dims position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    position[axis] = element % shape[axis];
  }
  return cat('[', join(position, ","), ']');
}

std::string number_text(long double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) <= 0x1p64L;
  return whole ? digits(value, std::chars_format::fixed, 0) : digits(static_cast<double>(value));
}

}  // namespace detc
