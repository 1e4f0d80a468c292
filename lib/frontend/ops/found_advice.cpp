#include "frontend/ops/found_advice.h"

#include "frontend/ops/call.h"
#include "support/printable.h"

namespace detc {

std::string with_found_advice(std::string message, const FoundDims& found) {
  constexpr std::string_view kTighten = "lower the bound with";
  const size_t too_large = message.find("] is too large at its upper bounds");
  const std::string shape = too_large == message.npos || message.find(kTighten) != message.npos
                                ? ""
                                : message.substr(0, too_large + 1);
  std::string flags;
  for (const auto& [name, dim] : found) {
    for (const std::string_view link : {" ", ", which "}) {
      const std::string start = cat(quote(name), link);
      const size_t at = message.find(start + "is a range. List its sizes");
      if (at == message.npos) continue;
      message.replace(at + start.size(), message.find('\n', at) - at - start.size(),
                      "depends on data");
    }
    const std::string spelled = Formula::spell(name);
    bool is_named = false;
    for (size_t at = 0; !is_named && (at = shape.find(spelled, at + 1)) != shape.npos;) {
      const auto is_gap = [&](size_t i) {
        return std::string_view("[](), */").find(shape[i]) != shape.npos;
      };
      is_named = is_gap(at - 1) && is_gap(at + spelled.size());
    }
    if (is_named && !dim.bound.empty()) flags += " --bound " + shell_word(dim.bound + "=N");
  }
  return flags.empty() ? message : message + hint(kTighten, flags);
}

}  // namespace detc
