#include "messages/format.h"

#include <algorithm>
#include <cstdio>
#include <span>

#include "support/printable.h"
#include "support/text.h"

namespace detc {
namespace {

std::string scaled(double value, double step, std::span<const char* const> units) {
  size_t unit = 0;
  for (; value >= step && unit + 1 < units.size(); ++unit) value /= step;
  return cat(fixed(value, unit == 0 ? 0 : 1), units[unit]);
}

size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string fixed(double value, int decimals) {
  char text[64];
  std::snprintf(text, sizeof text, "%.*f", decimals, value);
  return text;
}

std::string bytes_text(int64_t bytes) {
  constexpr const char* kUnits[] = {" B", " KiB", " MiB", " GiB", " TiB"};
  return scaled(double(bytes), 1024, kUnits);
}

std::string amount_text(double amount) {
  constexpr const char* kUnits[] = {"", " k", " M", " G", " T"};
  return scaled(amount, 1000, kUnits);
}

std::string counted(int64_t count, std::string_view noun, std::string_view plural_ending) {
  return cat(count, ' ', noun, count == 1 ? "" : plural_ending);
}

std::string names_text(const std::vector<std::string>& names, size_t most) {
  if (names.empty()) return "none";
  std::vector<std::string> shown(std::min(names.size(), most));
  std::transform(names.begin(), names.begin() + shown.size(), shown.begin(), quote);
  return names.size() > most ? cat(join(shown), " and ", names.size() - most, " more")
                             : join(shown);
}

std::string range_text(const DimRange& range) { return cat(range.low, "..", range.high); }

std::string dims_text(const DimValues& dims, const DimRanges& ranges) {
  std::map<std::string, std::string> sizes;
  for (const auto& [name, size] : dims) sizes[name] = cat(size);
  for (const auto& [name, range] : ranges) {
    sizes[name] += cat(dims.contains(name) ? " of " : "", range_text(range));
  }
  std::vector<std::string> parts;
  for (const auto& [name, size] : sizes) {
    const std::string quoted = quote(name);
    parts.push_back(cat(quoted == cat('"', name, '"') ? name : quoted, '=', size));
  }
  return parts.empty() ? "no named dimensions" : join(parts);
}

std::string type_text(const TensorType& type, const std::vector<Formula>& sizes) {
  return sizes.empty() ? cat(type) : printable(cat(type.dtype, '[', join(sizes, ","), ']'));
}

std::string requirement_text(const Requirement& requirement) {
  const auto& [holds, node, reason] = requirement;
  return printable(cat(holds, node.empty() ? "" : cat(", for the node ", quote(node)),
                       reason.empty() ? "" : ": ", reason.substr(0, reason.find('\n'))));
}

std::string aligned_table(const std::vector<std::vector<std::string>>& rows,
                          std::string_view alignment, std::string_view indent) {
  constexpr size_t kWidest = 100;  // A wider cell moves only its own row.
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(code_points(row[i]), widths[i], kWidest);
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], code_points(row[i])), ' ');
      line += alignment[i] == 'r' ? cat(padding, row[i], "  ") : cat(row[i], padding, "  ");
    }
    text += cat(line.substr(0, line.find_last_not_of(' ') + 1), '\n');
  }
  return text;
}

std::string with_references(std::string_view text, std::string_view letters) {
  std::string result;
  for (const char letter : text) {
    const bool special = letters.find(letter) != std::string_view::npos;
    result += special ? cat("&#", int{letter}, ';') : cat(letter);
  }
  return result;
}

}  // namespace detc
