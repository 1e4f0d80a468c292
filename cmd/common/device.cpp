#include "common/device.h"

#include <algorithm>

#include "common/dims.h"
#include "common/format.h"
#include "common/log.h"
#include "support/error.h"

namespace detc::cli {
namespace {

using runtime::Device;

runtime::ContextOptions options_of(const DeviceFlags& flags) {
  runtime::ContextOptions options{.device = Device::Cuda,
                                  .threads = flags.threads,
                                  .cuda_graph = !flags.no_cuda_graph,
                                  .target = flags.cpu_isa};
  const std::string_view name = flags.device;
  if (name == "cpu" || name == "auto") {
    options.device = name == "cpu" || !flags.cpu_isa.empty() ? Device::Cpu : Device::Auto;
  } else if (name != "cuda") {
    constexpr std::string_view kPrefix = "cuda:";
    if (!name.starts_with(kPrefix) ||
        !parse_number(name.substr(kPrefix.size()), options.cuda_device) ||
        options.cuda_device < 0) {
      fail("--device takes auto, cpu, cuda or cuda:N, not ", quote(name));
    }
  }
  if (options.device == Device::Cuda && !flags.cpu_isa.empty()) {
    fail("--cpu-isa does not go with --device ", name);
  }
  return options;
}

}  // namespace

std::shared_ptr<const runtime::Bundle> load_bundle(const std::string& folder) {
  Stopwatch stopwatch;
  auto bundle = std::make_shared<const runtime::Bundle>(folder);
  stopwatch.lap("loaded the bundle");
  return bundle;
}

runtime::Context open_device(std::shared_ptr<const runtime::Bundle> bundle,
                             const DeviceFlags& flags) {
  Stopwatch stopwatch;
  runtime::Context context(std::move(bundle), options_of(flags));
  stopwatch.lap(cat("opened ", placement_text(context.placement())));
  if (const std::string& why = context.fallback_reason(); !why.empty()) {
    warn("running on the CPU, not the GPU: ", why);
  }
  return context;
}

std::string placement_text(const runtime::Placement& placement) {
  const bool cpu = placement.device == Device::Cpu;
  return cat(placement.name, " (", placement.target,
             cpu ? cat(", ", counted(placement.threads, "thread")) : "", ')');
}

std::vector<NamedTensor> bind_buffers(runtime::Context& context, const Request& request,
                                      Aliases aliases) {
  context.select_variant(request.variant);
  log(Level::Detail, cat("variant: ", dims_text(context.variant().dims)));
  const auto bind_input = [&](const std::string& name, const Tensor& tensor) {
    context.bind_input(name, tensor.type().dtype, tensor.bytes().data(), tensor.bytes().size());
  };
  for (const auto& [name, input] : request.inputs) bind_input(name, input.tensor);

  std::vector<NamedTensor> outputs;
  for (const OutputSpec& spec : context.variant().outputs) {
    Tensor tensor(spec.type);
    if (spec.alias && aliases == Aliases::InPlace) {
      std::ranges::copy(request.inputs.at(*spec.alias).tensor.bytes(), tensor.mutable_data());
      bind_input(*spec.alias, tensor);
    }
    context.bind_output(spec.name, spec.type.dtype, tensor.mutable_data(), spec.type.bytes());
    outputs.push_back({spec.name, tensor});
  }
  return outputs;
}

}  // namespace detc::cli
