#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace detc {

enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 };

inline constexpr DType kDTypes[] = {DType::Bool, DType::I8,  DType::I16, DType::I32, DType::I64,
                                    DType::U8,   DType::U16, DType::U32, DType::U64, DType::F16,
                                    DType::BF16, DType::F32, DType::F64};

constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
constexpr bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
constexpr bool is_signed(DType dtype) { return dtype >= DType::I8 && dtype <= DType::I64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::U8 && dtype <= DType::U64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// Bytes per element. A `bool` is one byte: written as 0 or 1, and read as true unless 0.
constexpr int size_of(DType dtype) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<int>(dtype)];
}

constexpr DType unsigned_of_size(int bytes) {
  return bytes == 1 ? DType::U8 : bytes == 2 ? DType::U16 : bytes == 4 ? DType::U32 : DType::U64;
}

/// The dtype in which arithmetic on `dtype` is done.
constexpr DType compute_dtype(DType dtype) { return is_half(dtype) ? DType::F32 : dtype; }

/// The bits of the one NaN that ops compute.
constexpr uint64_t canonical_nan(DType dtype) {
  return dtype == DType::F16    ? 0x7E00
         : dtype == DType::BF16 ? 0x7FC0
         : dtype == DType::F32  ? 0x7FC00000
                                : 0x7FF8000000000000;
}

std::string to_string(DType dtype);
/// Accepts "f32" and NumPy's "float32", in any letter case.
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace detc
