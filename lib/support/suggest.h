#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace detc {

using Names = std::vector<std::string_view>;

/// `; did you mean "x"?` for the known name nearest to `name`, or nothing if none is near.
std::string suggest(std::string_view name, const Names& known);

template <class Map>
Names keys_of(const Map& map) {
  Names keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

}  // namespace detc
