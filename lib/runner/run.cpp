#include "runner/run.h"

#include <algorithm>

#include "messages/format.h"
#include "runner/compare.h"
#include "runner/outputs.h"
#include "support/text.h"

namespace detc::runner {
namespace {

/// Makes runs `first` to `last` in new buffers, until one disagrees with `runs.outputs`.
void compare_runs(runtime::Context& context, const VariantInputs& arguments, AliasBuffers aliases,
                  int64_t first, int64_t last, RunResult& runs, MessageSink& sink) {
  if (first > last || !runs.faults.empty()) return;
  const bool in_place = aliases == AliasBuffers::InPlace;
  std::vector<NamedTensor> buffers = bind_buffers(context, arguments, aliases, sink);
  const std::vector<OutputSpec>& specs = arguments.output_specs;
  for (int64_t number = first; number <= last && runs.faults.empty(); ++number) {
    for (size_t i = 0; i < buffers.size(); ++i) {
      Tensor& tensor = buffers[i].tensor;
      if (const auto& alias = specs[i].alias; alias && in_place) {
        std::ranges::copy(arguments.inputs.at(*alias).tensor.bytes(), tensor.mutable_data());
      } else {
        // So that an element which a run fails to write does not pass for the same.
        std::fill_n(tensor.mutable_data(), runs.outputs[i].tensor.bytes().size(), std::byte{0xA5});
      }
    }
    context.run();
    const std::vector<NamedTensor> outputs = outputs_in(buffers, context);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].tensor == runs.outputs[i].tensor) continue;
      runs.faults.push_back(cat(in_place ? "a run in place differs from one with separate buffers"
                                         : cat("run ", number, " differs from run 1"),
                                " in ", quote(specs[i].name), ": ",
                                compare(outputs[i].tensor, runs.outputs[i].tensor).description));
    }
  }
}

}  // namespace

RunResult run(const BundleOrFolder& bundle, const RunOptions& options, MessageSink& sink) {
  const SharedBundle loaded = load_bundle(bundle, sink);
  const VariantInputs arguments = prepare_inputs(loaded->manifest(), options.inputs, sink);
  if (!options.output.empty()) {
    OutputGuard guard;
    guard.reads_bundle(loaded->folder(), loaded->manifest());
    guard_inputs(guard, options.inputs);
    guard.writes(options.output, OutputFormat::Results);
  }
  runtime::Context context = open_device(loaded, options.device, sink);

  Stopwatch stopwatch;
  RunResult result;
  blaming_draws(arguments.inputs, loaded->manifest().variants[arguments.variant].found,
                [&] { result = run_and_compare(context, arguments, options.repeat, sink); });
  stopwatch.lap(sink, counted(options.repeat, "run"));
  for (const std::string& fault : result.faults) sink.findings(fault + '\n');
  tell_found_shapes(arguments.output_specs, result.outputs, sink);
  warn_of_new_nans(arguments.inputs, arguments.output_specs, result.outputs, sink);
  if (!options.output.empty()) write_outputs(options.output, result.outputs, sink);
  return result;
}

RunResult run_and_compare(runtime::Context& context, const VariantInputs& arguments, int repeat,
                          MessageSink& sink) {
  const std::vector<NamedTensor> buffers =
      bind_buffers(context, arguments, AliasBuffers::Apart, sink);
  context.run();
  RunResult runs{.outputs = outputs_in(buffers, context), .placement = context.placement()};
  compare_runs(context, arguments, AliasBuffers::Apart, 2, repeat, runs, sink);
  const auto has_alias = [](const OutputSpec& output) { return output.alias.has_value(); };
  if (std::ranges::any_of(context.variant().outputs, has_alias)) {
    compare_runs(context, arguments, AliasBuffers::InPlace, 1, repeat, runs, sink);
  }
  return runs;
}

std::string disagreement_text(const runtime::Placement& placement) {
  return cat("runs of the same inputs disagree, which is a fault in detc or in the device, ",
             placement_text(placement));
}

}  // namespace detc::runner
