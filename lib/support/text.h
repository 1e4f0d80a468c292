#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace detc {

inline std::string to_string(std::string_view text) { return std::string(text); }
inline std::string to_string(char letter) { return {letter}; }
template <std::integral T>
std::string to_string(T number) {
  return std::to_string(number);
}

/// Concatenates text, integers and anything else that has a `to_string`.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  ((text += to_string(parts)), ...);
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += to_string(item);
    first = false;
  }
  return text;
}

/// A user's text in double quotes, on one line, with quotes and control characters escaped.
std::string quote(std::string_view text);

}  // namespace detc
