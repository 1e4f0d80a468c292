#include "support/dtype.h"

#include <algorithm>
#include <cctype>

namespace detc {
namespace {

struct Spelling {
  std::string_view brief;
  std::string_view numpy;
};

constexpr Spelling kSpellings[] = {{"bool", "bool_"},  {"i8", "int8"},       {"i16", "int16"},
                                   {"i32", "int32"},   {"i64", "int64"},     {"u8", "uint8"},
                                   {"u16", "uint16"},  {"u32", "uint32"},    {"u64", "uint64"},
                                   {"f16", "float16"}, {"bf16", "bfloat16"}, {"f32", "float32"},
                                   {"f64", "float64"}};

}  // namespace

std::string to_string(DType dtype) {
  return std::string(kSpellings[static_cast<int>(dtype)].brief);
}

std::optional<DType> parse_dtype(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  for (DType dtype : kDTypes) {
    const Spelling& spelling = kSpellings[static_cast<int>(dtype)];
    if (lower == spelling.brief || lower == spelling.numpy) return dtype;
  }
  return std::nullopt;
}

}  // namespace detc
