#include <set>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "support/safetensors.h"

namespace detc::cli {

Status execute(const DiffFlags& flags) {
  const SafetensorsFile actual(flags.actual);
  const SafetensorsFile expected(flags.expected);
  std::set<std::string> names;
  for (const SafetensorsFile* file : {&actual, &expected}) {
    for (const std::string& name : file->names()) names.insert(name);
  }

  int64_t failures = 0;
  for (const std::string& name : names) {
    const Comparison comparison =
        !actual.contains(name)     ? Comparison{false, cat("only in ", flags.expected)}
        : !expected.contains(name) ? Comparison{false, cat("only in ", flags.actual)}
                                   : compare(actual.get(name), expected.get(name), flags.tolerance);
    print(quote(name), ": ", comparison.description, '\n');
    failures += comparison.matches ? 0 : 1;
  }
  if (failures == 0) return Status::Success;
  print(failures, " of ", counted(names.size(), "tensor"),
        failures == 1 ? " differs\n" : " differ\n");
  return Status::Difference;
}

}  // namespace detc::cli
