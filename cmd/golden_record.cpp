#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "common/outputs.h"
#include "common/runs.h"
#include "golden/check.h"
#include "golden/draws.h"
#include "golden/storage.h"
#include "support/error.h"
#include "support/staging.h"

namespace detc::cli {

Status execute(const GoldenRecordFlags& flags) {
  namespace fs = std::filesystem;
  const GoldenWriter writer(flags.golden);
  Golden golden;
  if (!is_stream(flags.golden) && fs::is_regular_file(flags.golden) &&
      !fs::is_empty(flags.golden)) {
    golden = read_golden(flags.golden);
  }
  const Golden before = golden;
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

  Request request = make_request(recorder.manifest(), flags.inputs);
  OutputGuard guard;
  guard.reads_bundle(flags.bundle, recorder.manifest());
  guard_inputs(guard, flags.inputs, request.inputs);
  guard.writes(flags.golden, OutputFormat::Golden);
  if (full) writer.guard_tensors(guard, flags.case_name);

  const Variant& variant = recorder.manifest().variants[request.variant];
  const DrawRanges ranges = index_ranges(variant);
  if (flags.inputs.seed) redraw(request, ranges, *flags.inputs.seed);
  const Recording recording = recorder.record(flags.case_name, request, flags.inputs.seed, ranges);
  const Commentary say(flags.golden);
  if (!recording.faults.empty()) {
    say(join(recording.faults, "\n"), '\n', flags.golden,
        ": not recorded: ", disagreement_text(recorder.placement()), '\n');
    return Status::Difference;
  }
  warn_of_new_nans(request.inputs, variant.outputs, recording.outputs);
  if (!recording.all_nan.empty() && !flags.allow_nan) fail(all_nan_text(recording.all_nan));
  for (const std::string& line : recording.blind_draws) warn(line);
  const GoldenCase& summary = recording.summary;
  golden.cases.push_back(summary);
  GoldenWriter::TensorsByCase tensors;
  if (full) tensors[flags.case_name] = recording.outputs;
  writer.finish_interrupted_write(before);
  writer.write(golden, tensors);
  say(flags.golden, ": recorded ", counted(summary.outputs.size(), "output"),
      summary.taps.empty() ? "" : cat(" and ", counted(summary.taps.size(), "tap")),
      " as the case ", quote(flags.case_name), '\n');
  return Status::Success;
}

}  // namespace detc::cli
