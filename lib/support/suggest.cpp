#include "support/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "support/text.h"

namespace detc {
namespace {

/// Comparing two names takes time in the product of their lengths.
constexpr size_t kLongestCompared = 128;

bool same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

/// Insertions, deletions, changes and swaps of neighbours, whatever the letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), above(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = same_letter(a[i - 1], b[j - 1]) ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view name, const Names& known) {
  if (name.size() > kLongestCompared) return {};
  std::string_view nearest;
  size_t least = std::min<size_t>((name.size() + 1) / 3, 4);
  for (std::string_view candidate : known) {
    if (candidate.size() > name.size() + least || name.size() > candidate.size() + least) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < least || (distance == least && (nearest.empty() || candidate < nearest))) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : cat("; did you mean ", quote(nearest), '?');
}

}  // namespace detc
