#pragma once

#include <string_view>

namespace detc {

struct DTypeSpelling {
  std::string_view brief;
  std::string_view numpy;
};

/// In the order of `DType`.
inline constexpr DTypeSpelling kDTypeSpellings[] = {
    {"bool", "bool_"}, {"i8", "int8"},     {"i16", "int16"},     {"i32", "int32"},
    {"i64", "int64"},  {"u8", "uint8"},    {"u16", "uint16"},    {"u32", "uint32"},
    {"u64", "uint64"}, {"f16", "float16"}, {"bf16", "bfloat16"}, {"f32", "float32"},
    {"f64", "float64"}};

}  // namespace detc
