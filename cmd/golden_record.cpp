#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "golden/check.h"
#include "support/error.h"

namespace detc::cli {

Status execute(const GoldenRecordFlags& flags) {
  namespace fs = std::filesystem;
  Golden golden;
  if (fs::is_regular_file(flags.golden) && !fs::is_empty(flags.golden)) {
    golden = read_golden(flags.golden);
  }
  bool full = flags.full;
  const auto replaced = std::ranges::find(golden.cases, flags.case_name, &GoldenCase::name);
  if (replaced != golden.cases.end()) {
    full = full || !replaced->tensors.empty();
    golden.cases.erase(replaced);
  }

  Recorder recorder(flags.bundle, flags.device, flags.golden);
  const Manifest& manifest = recorder.manifest();
  if (const auto change = numerics_change(golden, manifest); change && !golden.cases.empty()) {
    fail("cannot add a case: ", *change);
  }
  golden.numerics = manifest.numerics;
  golden.profile = manifest.profile;

  Recording recording =
      recorder.record(flags.case_name, make_request(manifest, flags.inputs), flags.inputs.seed);
  if (full) recorder.keep_tensors(recording);
  golden.cases.push_back(recording.summary);
  write_golden(flags.golden, golden);
  print(flags.golden, ": recorded ", counted(recording.outputs.size(), "output"), " as the case ",
        quote(flags.case_name), '\n');
  return Status::Success;
}

}  // namespace detc::cli
