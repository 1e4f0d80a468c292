#pragma once

#include <string>

#include "opt/fusion/fusion.h"

namespace detc {

/// Empty if each kernel is valid, and their order gives every read its value, whether or not an
/// output shares the buffer of its alias. Otherwise the first problem: a place, and the rule that
/// is broken there.
std::string verify(const Program& program);

}  // namespace detc
