#include "support/text.h"

#include <nlohmann/json.hpp>

#include "support/printable.h"

namespace detc {

std::string quote(std::string_view text) {
  return printable(
      nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace detc
