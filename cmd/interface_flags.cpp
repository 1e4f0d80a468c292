#include "interface_flags.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>

#include "flags.h"
#include "frontend/interface/aliases.h"
#include "frontend/ops/limits.h"
#include "messages/format.h"
#include "runner/inputs.h"
#include "support/error.h"

namespace detc::cli {
namespace {

struct Halves {
  std::string left;
  std::string right;
};

/// Splits at the last "=" that `score` rates highest, or at the first if it rates none above 0.
Halves split(const std::string& text, const char* flag, const char* form,
             const std::function<int(const Halves&)>& score) {
  std::optional<Halves> best;
  int highest = 1;
  for (size_t at = text.find('=', 1); at != text.npos; at = text.find('=', at + 1)) {
    const Halves halves{text.substr(0, at), text.substr(at + 1)};
    const int rating = score(halves);
    if (!best || rating >= highest) best = halves;
    highest = std::max(highest, rating);
  }
  if (!best) fail(flag, " takes ", form, ", not ", quote(text));
  return *best;
}

/// Parses each INPUT=TEXT of a flag. It may be repeated for an input only with the same text.
template <class Value>
std::map<std::string, Value> by_input(const std::vector<std::string>& texts, const char* flag,
                                      const char* form, const InterfaceNames& names,
                                      Value (*parse)(const std::string&, const std::string&)) {
  std::map<std::string, Value> values;
  for (const std::string& text : std::set(texts.begin(), texts.end())) {
    const auto [input, value] = split(
        text, flag, form, [&](const Halves& halves) { return names.inputs.contains(halves.left); });
    if (values.contains(input)) fail(flag, " is given twice for ", quote(input));
    try {
      values.emplace(input, parse(input, value));
    } catch (const Error& error) {
      throw Error(error.kind(), cat(flag, ' ', quote(text), ": ", error.what()), error.origin());
    }
  }
  return values;
}

/// Whole numbers are exact, and others are the nearest `f64`, as in a graph's file.
std::optional<long double> number_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  long double wide = 0;
  if (!parse_number(text, wide)) return std::nullopt;
  if (text.find_first_not_of("-0123456789") == text.npos) return wide;
  double real = 0;
  if (!parse_number(text, real)) fail(text, " is out of the range of f64");
  return real;
}

/// Not at those in a formula's brackets or quotes, unless these do not pair up.
std::vector<std::string_view> split_between_formulas(std::string_view text) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'' &&
        (quoted || i == 0 || std::isalnum(static_cast<unsigned char>(text[i - 1])) == 0)) {
      quoted = !quoted;
    }
    if (quoted) continue;
    depth += int{text[i] == '('} - int{text[i] == ')'};
    if (text[i] != ',' || depth != 0) continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(text.substr(start));
  return depth == 0 && !quoted ? parts : split_at_commas(text);
}

/// The parts between commas, without the spaces around them.
std::vector<std::string> parts_of(std::string_view text) {
  std::vector<std::string> parts;
  for (std::string_view part : split_between_formulas(text)) {
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    if (part.empty()) fail("a number is missing");
    parts.emplace_back(part);
  }
  return parts;
}

FixedValue parse_fixed(const std::string& input, const std::string& text) {
  if (text == "true" || text == "false") return {Literal{text == "true" ? 1.0L : 0.0L, true}};
  if (const std::optional<long double> number = number_in(text)) return {Literal{*number}};
  std::error_code unreadable;
  if (!std::filesystem::exists(text, unreadable)) {
    fail(quote(text), " is not a number, true, false or a file that exists");
  }
  return {runner::read_input(input, text).tensor, text};
}

std::vector<DeclaredSize> parse_shape(const std::string& input, const std::string& text) {
  std::string_view sizes = text;
  if (sizes.starts_with('[') && sizes.ends_with(']')) sizes = sizes.substr(1, sizes.size() - 2);
  std::vector<DeclaredSize> shape;
  if (sizes.empty()) return shape;
  for (const std::string& part : parts_of(sizes)) {
    const std::optional<long double> number = number_in(part);
    if (part == "?" || number == -1) {
      shape.emplace_back(cat(input, '.', shape.size()));
    } else if (!number) {
      shape.emplace_back(part);
    } else if (*number >= 0 && *number <= kMaxElements && std::trunc(*number) == *number) {
      shape.emplace_back(static_cast<int64_t>(*number));
    } else {
      fail("a size is a name, a formula or a whole number from 0 to 2^40, not ", quote(part));
    }
  }
  return shape;
}

std::pair<RangeEnd, RangeEnd> parse_range(const std::string&, const std::string& text) {
  const std::vector<std::string> parts = parts_of(text);
  if (parts.size() != 2) fail("a range is LOW,HIGH");
  const auto end_of = [](const std::string& part) -> RangeEnd {
    const std::optional<long double> number = number_in(part);
    if (!number) return part;
    if (!std::isfinite(*number)) fail("the ends of a range must be finite");
    return *number;
  };
  return {end_of(parts[0]), end_of(parts[1])};
}

/// A name may hold a "=", and a number does not.
std::map<std::string, int64_t> parse_bounds(const std::vector<std::string>& texts) {
  std::map<std::string, int64_t> bounds;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');
    if (equals == 0 || equals == text.npos) {
      fail("--bound takes VALUE=N or VALUE.AXIS=N, not ", quote(text));
    }
    const std::string value = text.substr(0, equals);
    const std::string_view digits = std::string_view(text).substr(equals + 1);
    int64_t bound = 0;
    if (!parse_number(digits, bound) || bound < 1 || bound > kMaxElements) {
      fail("--bound ", quote(text), ": a bound is a whole number from 1 to 2^40, not ",
           quote(digits));
    }
    if (bounds.emplace(value, bound).first->second != bound) {
      fail("--bound is given twice for ", quote(value));
    }
  }
  return bounds;
}

bool matches_any(const std::string& pattern, const std::set<std::string>& names) {
  return std::ranges::any_of(
      names, [&](const std::string& name) { return match_stars(pattern, name).has_value(); });
}

}  // namespace

decltype(InterfaceEdits::ranges) parse_ranges(const std::vector<std::string>& texts,
                                              const InterfaceNames& names) {
  return by_input(texts, "--range", "INPUT=LOW,HIGH", names, parse_range);
}

InterfaceEdits parse_interface(const InterfaceFlags& flags, const driver::SourceFile& source) {
  InterfaceEdits edits{.kept = {flags.kept.begin(), flags.kept.end()},
                       .bounds = parse_bounds(flags.bounds)};
  for (const std::string& name : flags.outputs) {
    if (std::ranges::count(edits.outputs, name) == 0) edits.outputs.push_back(name);
  }
  if (flags.fixes.empty() && flags.shapes.empty() && flags.ranges.empty() &&
      flags.aliases.empty()) {
    return edits;
  }
  InterfaceNames names = source.names();
  names.outputs.insert(edits.outputs.begin(), edits.outputs.end());
  edits.fixed =
      by_input(flags.fixes, "--fix", "INPUT=NUMBER or INPUT=FILE.npy", names, parse_fixed);
  edits.shapes = by_input(flags.shapes, "--shape", "INPUT=SIZE,...", names, parse_shape);
  edits.ranges = parse_ranges(flags.ranges, names);
  for (const std::string& text : flags.aliases) {
    auto [output, input] = split(text, "--alias", "OUTPUT=INPUT", [&](const Halves& halves) {
      return int{matches_any(halves.left, names.outputs)} +
             int{matches_any(halves.right, names.inputs)};
    });
    edits.aliases.push_back({std::move(output), std::move(input)});
  }
  return edits;
}

}  // namespace detc::cli
