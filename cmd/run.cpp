#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "common/outputs.h"
#include "common/runs.h"

namespace detc::cli {

Status execute(const RunFlags& flags) {
  const auto bundle = load_bundle(flags.bundle);
  const Request request = make_request(bundle->manifest(), flags.inputs);
  OutputGuard guard;
  guard.reads_bundle(flags.bundle, bundle->manifest());
  guard_inputs(guard, flags.inputs, request.inputs);
  guard.writes(flags.output, OutputFormat::Results);
  runtime::Context context = open_device(bundle, flags.device);

  Stopwatch stopwatch;
  const auto [outputs, faults] = run_request(context, request, flags.repeat);
  stopwatch.lap(counted(flags.repeat, "run"));
  const Commentary say(flags.output);
  for (const std::string& fault : faults) say(fault, '\n');
  warn_of_new_nans(request.inputs, context.variant().outputs, outputs);
  write_outputs(flags.output, outputs);
  if (faults.empty()) return Status::Success;
  log(Level::Error, disagreement_text(context.placement()));
  return Status::Difference;
}

}  // namespace detc::cli
