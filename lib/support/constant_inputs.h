#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/printable.h"

namespace detc {

/// Fails if `name` is an input of the source that became a constant, since a value for it would
/// have no effect.
inline void refuse_constant_input(std::string_view name,
                                  const std::vector<std::string>& constant_inputs) {
  if (std::ranges::find(constant_inputs, name) == constant_inputs.end()) return;
  fail("the input ", quote(name), " is a constant, because it has an initializer or --fix set it",
       "\n  hint: to make it an input, read the model with --keep-input ", shell_quote(name),
       ", or without that --fix");
}

}  // namespace detc
