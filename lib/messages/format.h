#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/signature.h"

// Text that people read and write.
namespace detc {

/// False unless all of `text` is a decimal number that `value` can hold.
template <class Number>
bool parse_number(std::string_view text, Number& value) {
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  return status == std::errc() && end == text.data() + text.size();
}

std::string fixed(double value, int decimals);
/// "512 B", "1.5 MiB".
std::string bytes_text(int64_t bytes);
/// "512", "1.5 G".
std::string amount_text(double amount);
/// "1 case", "2 cases".
std::string counted(int64_t count, std::string_view noun, std::string_view plural_ending = "s");
/// `"a", "b"`, and `"a", "b" and 3 more` past `most` names.
std::string names_text(const std::vector<std::string>& names, size_t most = 12);
/// "1..512".
std::string range_text(const DimRange& range);
/// "batch=8, seq=1..512". A name that is in both shows as "seq=37 of 1..512".
std::string dims_text(const DimValues& dims, const DimRanges& ranges = {});
/// "f32[batch,128]", for an `InputSpec` or an `OutputSpec`.
std::string type_text(const TensorType& type, const std::vector<Formula>& sizes);
/// One line: `n <= 8, for the node "y": the reason`.
std::string requirement_text(const Requirement& requirement);

/// Lines up `rows`, each after `indent`. `alignment` has 'l' or 'r' for each column.
std::string aligned_table(const std::vector<std::vector<std::string>>& rows,
                          std::string_view alignment, std::string_view indent);

/// `text` with each of `letters` replaced by its XML character reference. XML, Markdown and
/// Graphviz all read those.
std::string with_references(std::string_view text, std::string_view letters);

}  // namespace detc
