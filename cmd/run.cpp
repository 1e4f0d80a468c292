#include "commands.h"
#include "console.h"

namespace detc::cli {

Status execute(const RunFlags& flags) {
  Console console(flags.output);
  const runner::SharedBundle bundle = runner::load_bundle(flags.bundle, console);
  const runner::RunOptions options{
      .inputs = parse_inputs(flags.inputs, runner::input_names(bundle->manifest())),
      .device = parse_device(flags.device),
      .repeat = flags.repeat,
      .output = flags.output};
  const runner::RunResult result = runner::run(bundle, options, console);
  if (result.faults.empty()) return Status::Success;
  log(Level::Error, runner::disagreement_text(result.placement));
  return Status::Difference;
}

}  // namespace detc::cli
