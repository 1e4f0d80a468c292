#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Lets a scan round its own results to a half dtype, where nothing else reads them.
///
///   before:  s = scan(widen(x)); y = convert(s, bf16)    two kernels, and s stored in f32
///   after:   one kernel, whose parameter 0 is y
Program narrow_scans(Program program);

}  // namespace detc
