#include <nlohmann/json.hpp>

#include "commands.h"
#include "console.h"
#include "messages/format.h"

namespace detc::cli {
namespace {

using runner::KernelTime;
using OrderedJson = nlohmann::ordered_json;

void print_json(const runner::BenchResult& result) {
  const auto& [placement, dims, times, kernels] = result;
  const bool cpu = placement.device == runtime::Device::Cpu;
  OrderedJson report = {{"median_ms", times.median_ms},   {"min_ms", times.min_ms},
                        {"p90_ms", times.p90_ms},         {"runs", times.runs},
                        {"device", cpu ? "cpu" : "cuda"}, {"device_name", placement.name},
                        {"target", placement.target},     {"dims", dims}};
  if (cpu) report["threads"] = placement.threads;
  if (!placement.extension.empty()) report["extension"] = placement.extension;
  if (kernels) {
    auto& list = report["kernels"] = OrderedJson::array();
    for (const KernelTime& kernel : *kernels) {
      list.push_back({{"kernel", kernel.kernel},
                      {"median_ms", kernel.ms},
                      {"launches", kernel.launches ? OrderedJson(*kernel.launches) : OrderedJson()},
                      {"flops", kernel.flops},
                      {"nodes", kernel.nodes}});
    }
  }
  print(report.dump(2), '\n');
}

std::string kernel_table(const std::vector<KernelTime>& kernels) {
  double total_ms = 0;
  for (const KernelTime& kernel : kernels) total_ms += kernel.ms;
  std::vector<std::vector<std::string>> rows = {
      {"ms", "share", "launches", "GFLOP/s", "kernel", "nodes"}};
  for (const KernelTime& kernel : kernels) {
    const bool timed = kernel.ms > 0;
    rows.push_back(
        {fixed(kernel.ms, 4), timed ? fixed(100 * kernel.ms / total_ms, 1) + '%' : "",
         kernel.launches ? cat(*kernel.launches) : "?",
         timed && kernel.flops > 0 ? fixed(double(kernel.flops) / kernel.ms / 1e6, 1) : "",
         kernel.kernel, names_text(kernel.nodes, 3)});
  }
  return aligned_table(rows, "rrrrll", "");
}

}  // namespace

Status execute(const BenchFlags& flags) {
  Console console;
  const runner::SharedBundle bundle = runner::load_bundle(flags.bundle, console);
  const runner::BenchOptions options{
      .inputs = parse_inputs(flags.inputs, runner::input_names(bundle->manifest())),
      .device = parse_device(flags.device),
      .seconds = flags.seconds,
      .per_kernel = flags.per_kernel};
  const runner::BenchResult result = runner::bench(bundle, options, console);
  if (flags.json) {
    print_json(result);
    return Status::Success;
  }
  const auto& [placement, dims, times, kernels] = result;
  print(runner::placement_text(placement), dims.empty() ? "" : ", " + dims_text(dims), "\nmedian ",
        fixed(times.median_ms, 4), " ms, min ", fixed(times.min_ms, 4), " ms, 90th percentile ",
        fixed(times.p90_ms, 4), " ms, over ", times.runs, " runs\n");
  if (kernels) print('\n', kernel_table(*kernels));
  return Status::Success;
}

}  // namespace detc::cli
