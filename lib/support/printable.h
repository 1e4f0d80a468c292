#pragma once

#include <string>
#include <string_view>

namespace detc {

/// A path or other foreign text, for one line of a message. It is unchanged, except that what
/// would steer a terminal, end or reorder the line, or not show at all is written as in JSON.
std::string printable(std::string_view text);

/// For a hint that is pasted into a shell: `text` as one word, in double quotes if those are
/// enough.
std::string shell_quote(std::string_view text);
/// Likewise, but without quotes if it needs none.
std::string shell_word(std::string_view text);

}  // namespace detc
