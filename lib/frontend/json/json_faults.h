#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace detc {

/// "line 3, column 7", counted as an editor does.
std::string line_and_column(std::string_view text, size_t offset);

/// Says why parsing stopped at `offset`, naming the faults that people, editors and other
/// languages' writers commonly make. `opened` is the bracket of the list or object around it, and
/// `complaint` is the parser's own message.
std::string explain_json_fault(std::string_view text, size_t offset, std::optional<size_t> opened,
                               std::string_view complaint);

}  // namespace detc
