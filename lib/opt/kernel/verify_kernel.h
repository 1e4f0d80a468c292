#pragma once

#include <string>

#include "opt/kernel/kernel.h"

namespace detc {

/// Empty if the kernel is as kernel.h says. Otherwise the first problem: a place, and the rule that
/// is broken there. An index is only refused if its range proves that it leaves its parameter.
std::string verify(const Kernel& kernel);

}  // namespace detc
