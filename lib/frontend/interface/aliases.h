#pragma once

#include "frontend/interface/interface.h"

namespace detc {

/// The texts that the `*`s of `pattern` stand for in `name`, each but the last as short as can be,
/// if it matches.
std::optional<std::vector<std::string_view>> match_stars(std::string_view pattern,
                                                         std::string_view name);

/// The input of each output that a rule matches. A rule that spells an output's name is taken
/// literally. Fails if a rule matches nothing, or leads to no input.
std::map<std::string, std::string> match_aliases(const std::vector<AliasRule>& rules,
                                                 const InterfaceNames& names,
                                                 const std::vector<std::string>& constant_inputs);

}  // namespace detc
