#pragma once

#include <string>
#include <string_view>

namespace detc {

/// A path or other foreign text, for one line of a message. It is unchanged, except that what
/// would steer a terminal, end or reorder the line, or not show at all is written as in JSON.
std::string printable(std::string_view text);

}  // namespace detc
