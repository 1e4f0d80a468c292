#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "common/outputs.h"

namespace detc::cli {
namespace {

/// Makes runs 2 to `runs`, and prints how the first to disagree with `first` does.
bool repeats_agree(runtime::Context& context, const Request& request,
                   const std::vector<NamedTensor>& first, int runs) {
  std::vector<NamedTensor> outputs = bind_buffers(context, request);
  bool agree = true;
  for (int done = 1; done < runs && agree; ++done) {
    // So that an element which a run fails to write does not pass for the same.
    for (auto& [name, tensor] : outputs) {
      std::fill_n(tensor.mutable_data(), tensor.bytes().size(), std::byte{0xA5});
    }
    context.run();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Comparison comparison = compare(outputs[i].tensor, first[i].tensor);
      if (comparison.matches) continue;
      print("run ", done + 1, " differs from run 1 in ", quote(first[i].name), ": ",
            comparison.description, '\n');
      agree = false;
    }
  }
  return agree;
}

}  // namespace

Status execute(const RunFlags& flags) {
  const auto bundle = load_bundle(flags.bundle);
  const Request request = make_request(bundle->manifest(), flags.inputs);
  runtime::Context context = open_device(bundle, flags.device);
  const std::vector<NamedTensor> outputs = bind_buffers(context, request);

  Stopwatch stopwatch;
  context.run();
  const bool agree = flags.repeat == 1 || repeats_agree(context, request, outputs, flags.repeat);
  stopwatch.lap(counted(flags.repeat, "run"));
  write_outputs(flags.output, outputs);
  return agree ? Status::Success : Status::Difference;
}

}  // namespace detc::cli
