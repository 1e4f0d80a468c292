#include "tensor/dtype.h"

#include <algorithm>
#include <cctype>

#include "tensor/dtype_spellings.h"

namespace detc {

std::string to_string(DType dtype) {
  return std::string(kDTypeSpellings[static_cast<int>(dtype)].brief);
}

std::optional<DType> parse_dtype(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  for (DType dtype : kDTypes) {
    const DTypeSpelling& spelling = kDTypeSpellings[static_cast<int>(dtype)];
    if (lower == spelling.brief || lower == spelling.numpy) return dtype;
  }
  return std::nullopt;
}

}  // namespace detc
