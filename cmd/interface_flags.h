#pragma once

#include <string>
#include <vector>

#include "driver/source_file.h"

namespace detc::cli {

/// The values of the flags of docs/interface.md, as they were typed.
struct InterfaceFlags {
  std::vector<std::string> fixes;
  std::vector<std::string> kept;
  std::vector<std::string> shapes;
  std::vector<std::string> ranges;
  std::vector<std::string> aliases;
  std::vector<std::string> outputs;
  std::vector<std::string> bounds;
};

/// Also reads the files of `--fix`. Either side of a flag's "=" may hold another, so the source's
/// names decide where it splits.
InterfaceEdits parse_interface(const InterfaceFlags& flags, const driver::SourceFile& source);

/// The values of `--range`.
decltype(InterfaceEdits::ranges) parse_ranges(const std::vector<std::string>& texts,
                                              const InterfaceNames& names);

}  // namespace detc::cli
