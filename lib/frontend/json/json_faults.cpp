#include "frontend/json/json_faults.h"

#include <algorithm>
#include <cctype>

#include "support/printable.h"
#include "support/text.h"

namespace detc {
namespace {

constexpr size_t kLongestShown = 40;

/// The run of letters around `offset`.
std::string_view word_at(std::string_view text, size_t offset) {
  const auto is_letter = [&](size_t i) {
    return std::isalpha(static_cast<unsigned char>(text[i]));
  };
  size_t first = offset;
  size_t last = offset;
  while (first > 0 && is_letter(first - 1)) --first;
  while (last < text.size() && is_letter(last)) ++last;
  return text.substr(first, std::min(last - first, kLongestShown));
}

/// The parser's message, less its own code and position, and the text that it echoes.
std::string_view cause_in(std::string_view complaint) {
  const size_t dash = complaint.find(" - ");
  complaint.remove_prefix(dash != complaint.npos ? dash + 3 : complaint.find("] ") + 2);
  return complaint.substr(0, std::min(complaint.find("; last read"), 4 * kLongestShown));
}

/// What is wrong with text that starts where no JSON token can, or nothing.
std::string_view stray_text(std::string_view rest) {
  constexpr std::pair<std::string_view, std::string_view> kStrays[] = {
      {"'", "JSON text takes double quotes, not single"},
      {"\u201C", "JSON text takes straight quotes, not curly ones"},
      {"\u201D", "JSON text takes straight quotes, not curly ones"},
      {"\u00A0", "this is a no-break space: JSON takes plain ones"},
      {"#", "a comment starts with //, not with #"},
      {"(", "a list takes square brackets, not round ones"},
      {".", "a number needs a digit before its point"},
      {"<<<<<<<", "the file has the markers of a merge conflict"},
  };
  for (const auto& [start, message] : kStrays) {
    if (rest.starts_with(start)) return message;
  }
  return {};
}

/// What is wrong inside a string, or nothing.
std::string_view string_fault(std::string_view cause) {
  const auto says = [&](std::string_view words) { return cause.find(words) != cause.npos; };
  if (says("ill-formed UTF-8")) return "this text is not UTF-8: save the file as UTF-8";
  if (says("after backslash") || says("followed by 4 hex digits")) {
    return R"(a backslash in JSON text starts an escape: write \\ for one, and / in a path)";
  }
  if (says("(LF)") || says("(CR)")) return "the line ends inside text: a closing quote is missing";
  return {};
}

bool is_wide_text(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
         text.starts_with(std::string_view("{\0", 2)) ||
         text.starts_with(std::string_view("\0{", 2));
}

}  // namespace

std::string line_and_column(std::string_view text, size_t offset) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  size_t line = 1;
  size_t column = 1;
  for (size_t i = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; i < offset; ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && !text.substr(i + 1).starts_with('\n'))) {
      ++line;
      column = 1;
    } else if ((text[i] & 0xC0) != 0x80) {
      ++column;
    }
  }
  return cat("line ", line, ", column ", column);
}

std::string explain_json_fault(std::string_view text, size_t offset, std::optional<size_t> opened,
                               std::string_view complaint) {
  const std::string_view cause = cause_in(complaint);
  const std::string_view rest = text.substr(offset);
  const std::string_view word = word_at(text, offset);
  const bool in_list = opened && text[*opened] == '[';
  if (text.empty()) return "unexpected end of input: the file is empty";
  if (is_wide_text(text)) return "the file is UTF-16 or UTF-32: save it as UTF-8";
  if (cause.starts_with("invalid string") && !string_fault(cause).empty()) {
    return cat(string_fault(cause));
  }
  if (cause.starts_with("unexpected '}'; expected string") ||
      (in_list && cause.starts_with("unexpected ']'; expected '['"))) {
    return cat("a trailing comma comes before this '", rest[0], "': JSON allows none");
  }
  if (word == "NaN" || word == "Infinity" || word == "nan" || word == "inf") {
    return cat("bare ", word, R"( is not JSON: write "nan", "inf" or "-inf", in quotes)");
  }
  if (word == "True" || word == "False" || word == "None") {
    return cat(word, " is not JSON: write true, false or null");
  }
  if (cause == "invalid literal") {
    if (!stray_text(rest).empty()) return cat(stray_text(rest));
    return cat("not valid JSON: unexpected text ", quote(word.empty() ? rest.substr(0, 12) : word));
  }
  std::string message = cat("not valid JSON: ", printable(cause));
  if (opened && (rest.empty() || cause.ends_with(in_list ? "expected ']'" : "expected '}'"))) {
    message += cat("\n  hint: the ", in_list ? "list" : "object", " that opens at ",
                   line_and_column(text, *opened),
                   rest.empty() ? " is never closed" : " needs a comma or its end before this");
  }
  return message;
}

}  // namespace detc
