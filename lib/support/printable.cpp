#include "support/printable.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <map>

namespace detc {
namespace {

constexpr std::pair<unsigned, unsigned> kHidden[] = {
    {0x0000, 0x001F}, {0x007F, 0x009F},  // Controls.
    {0x200B, 0x200B}, {0xFEFF, 0xFEFF},  // Spaces without a width.
    {0x200E, 0x200F}, {0x2066, 0x2069},  // Changes of direction.
    {0x2028, 0x202E},                    // Line breaks, and more changes of direction.
    {0xFFFE, 0xFFFF},                    // Not characters, which XML refuses.
};

std::string utf8(unsigned point) {
  const auto tail = [&](int shift) { return char(0x80 | (point >> shift & 0x3F)); };
  if (point < 0x80) return {char(point)};
  if (point < 0x800) return {char(0xC0 | point >> 6), tail(0)};
  return {char(0xE0 | point >> 12), tail(6), tail(0)};
}

/// Each hidden character's escape, by its bytes.
std::map<std::string, std::string, std::less<>> make_escapes() {
  std::map<std::string, std::string, std::less<>> escapes;
  for (const auto& [first, last] : kHidden) {
    for (unsigned point = first; point <= last; ++point) {
      char escape[16];
      std::snprintf(escape, sizeof escape, "\\u%04x", point);
      escapes[utf8(point)] = escape;
    }
  }
  return escapes;
}

}  // namespace

std::string printable(std::string_view text) {
  static const auto kEscapes = make_escapes();
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const bool is_plain = lead >= ' ' && lead <= '~';
    const std::string_view letter = text.substr(0, lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : 3);
    const auto escape = is_plain ? kEscapes.end() : kEscapes.find(letter);
    if (escape == kEscapes.end()) {
      shown += text[0];
      text.remove_prefix(1);
    } else {
      shown += escape->second;
      text.remove_prefix(letter.size());
    }
  }
  return shown;
}

std::string shell_quote(std::string_view text) {
  const bool shows = printable(text) == text;
  if (shows && text.find_first_of("\"\\$`!") == text.npos) return '"' + std::string(text) + '"';
  std::string word = shows ? "'" : "$'";
  for (const char letter : text) {
    if (shows) {
      word += letter == '\'' ? R"('\'')" : std::string(1, letter);
    } else if (letter >= ' ' && letter <= '~' && letter != '\'' && letter != '\\') {
      word += letter;
    } else {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\x%02x", static_cast<unsigned char>(letter));
      word += escape;
    }
  }
  return word + '\'';
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+=.,/:").find(letter) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) ? std::string(text)
                                                              : shell_quote(text);
}

}  // namespace detc
