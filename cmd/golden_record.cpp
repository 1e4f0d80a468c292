#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "golden/check.h"
#include "golden/storage.h"
#include "support/error.h"

namespace detc::cli {

Status execute(const GoldenRecordFlags& flags) {
  namespace fs = std::filesystem;
  const GoldenWriter writer(flags.golden);
  Golden golden;
  if (fs::is_regular_file(flags.golden) && !fs::is_empty(flags.golden)) {
    golden = read_golden(flags.golden);
    writer.finish_interrupted_write(golden);
  }
  bool full = flags.full;
  const auto replaced = std::ranges::find(golden.cases, flags.case_name, &GoldenCase::name);
  if (replaced != golden.cases.end()) {
    full = full || !replaced->tensors.empty();
    golden.cases.erase(replaced);
  }

  Recorder recorder(flags.bundle, flags.device, flags.golden);
  if (const auto change = numerics_change(golden, recorder); change && !golden.cases.empty()) {
    fail("cannot add a case: ", *change,
         "\n  hint: give each its own golden file, or move all cases over with `golden check "
         "--update`");
  }
  golden.numerics = recorder.numerics();

  const Request request = make_request(recorder.manifest(), flags.inputs);
  const Recording recording = recorder.record(flags.case_name, request, flags.inputs.seed);
  const GoldenCase& summary = recording.summary;
  golden.cases.push_back(summary);
  GoldenWriter::TensorsByCase tensors;
  if (full) tensors[flags.case_name] = recording.outputs;
  writer.write(golden, tensors);
  print(flags.golden, ": recorded ", counted(summary.outputs.size(), "output"),
        summary.taps.empty() ? "" : cat(" and ", counted(summary.taps.size(), "tap")),
        " as the case ", quote(flags.case_name), '\n');
  return Status::Success;
}

}  // namespace detc::cli
