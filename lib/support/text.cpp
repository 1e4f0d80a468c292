#include "support/text.h"

#include <nlohmann/json.hpp>

namespace detc {

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace detc
