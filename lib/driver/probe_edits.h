#pragma once

#include <map>
#include <string>

#include "driver/source_file.h"

namespace detc::driver {

/// What lets a source that was read at fixed sizes be read with those as ranges.
struct ProbeEdits {
  /// Without the numbers that `--shape` gives to named axes.
  InterfaceEdits edits;
  /// The dimensions that take their size from another one, or from a formula, each with that text.
  std::map<std::string, std::string> followers;
};

/// `fixed` is what reading with `edits` gave.
ProbeEdits probe_edits(const SourceFile& source, const InterfaceEdits& edits,
                       const DimValues& fixed);

}  // namespace detc::driver
