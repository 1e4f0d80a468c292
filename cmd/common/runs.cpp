#include "common/runs.h"

#include <algorithm>

#include "common/compare.h"
#include "support/text.h"

namespace detc::cli {
namespace {

/// Makes runs `first` to `last` in new buffers, until one disagrees with `runs.outputs`.
void compare_runs(runtime::Context& context, const Request& request, Aliases aliases, int64_t first,
                  int64_t last, Runs& runs) {
  if (first > last || !runs.faults.empty()) return;
  const bool in_place = aliases == Aliases::InPlace;
  std::vector<NamedTensor> outputs = bind_buffers(context, request, aliases);
  const std::vector<OutputSpec>& specs = context.variant().outputs;
  for (int64_t number = first; number <= last && runs.faults.empty(); ++number) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      Tensor& tensor = outputs[i].tensor;
      if (const auto& alias = specs[i].alias; alias && in_place) {
        std::ranges::copy(request.inputs.at(*alias).tensor.bytes(), tensor.mutable_data());
      } else {
        // So that an element which a run fails to write does not pass for the same.
        std::fill_n(tensor.mutable_data(), tensor.bytes().size(), std::byte{0xA5});
      }
    }
    context.run();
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

Runs run_request(runtime::Context& context, const Request& request, int repeat) {
  Runs runs{bind_buffers(context, request)};
  context.run();
  compare_runs(context, request, Aliases::Apart, 2, repeat, runs);
  const auto has_alias = [](const OutputSpec& output) { return output.alias.has_value(); };
  if (std::ranges::any_of(context.variant().outputs, has_alias)) {
    compare_runs(context, request, Aliases::InPlace, 1, repeat, runs);
  }
  return runs;
}

std::string disagreement_text(const runtime::Placement& placement) {
  return cat("runs of the same inputs disagree, which is a fault in detc or in the device, ",
             placement_text(placement));
}

}  // namespace detc::cli
