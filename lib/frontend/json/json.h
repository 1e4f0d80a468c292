#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace detc {

struct JsonMember;

/// A JSON value whose objects keep their order, and whose 64-bit integers are exact.
struct Json {
  using List = std::vector<Json>;
  using Object = std::vector<JsonMember>;

  std::variant<std::monostate, bool, long double, std::string, List, Object> content;

  /// Null if it holds something else.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&content);
  }
  /// An object's member, or null. Takes time in the number of members.
  const Json* find(std::string_view key) const;
};

struct JsonMember {
  std::string key;
  Json value;
};

/// For messages: a scalar's text, or "a list" or "an object".
std::string to_string(const Json& json);

/// Accepts a byte order mark and comments, and refuses a repeated key. An Error's origin is
/// `file`, with the line and column.
Json parse_json(std::string_view text, const std::string& file);

}  // namespace detc
