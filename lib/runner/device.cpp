#include "runner/device.h"

#include <sys/mman.h>

#include <algorithm>

#include "messages/format.h"
#include "support/error.h"

namespace detc::runner {

using runtime::Device;

namespace {

/// A bound may be far above the real size, and above the machine's memory too.
Tensor untouched_room(const OutputSpec& output) {
  const size_t bytes = std::max<int64_t>(output.type.bytes(), 1);
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) {
    fail_system("out of memory: the output ", quote(output.name), " needs room for its bound, ",
                output.type, ", which is ", bytes, " bytes");
  }
  const auto unmap = [bytes](std::byte* data) { munmap(data, bytes); };
  return {output.type, std::shared_ptr<std::byte>(static_cast<std::byte*>(room), unmap)};
}

}  // namespace

SharedBundle load_bundle(const BundleOrFolder& bundle, MessageSink& sink) {
  if (const auto* loaded = std::get_if<SharedBundle>(&bundle)) return *loaded;
  Stopwatch stopwatch;
  auto loaded = std::make_shared<const runtime::Bundle>(std::get<std::filesystem::path>(bundle));
  stopwatch.lap(sink, "loaded the bundle");
  return loaded;
}

runtime::ContextOptions named_device(std::string_view name, const std::string& cpu_target) {
  runtime::ContextOptions options{.device = Device::Cuda, .target = cpu_target};
  if (name == "cpu" || name == "auto") {
    options.device = name == "cpu" || !cpu_target.empty() ? Device::Cpu : Device::Auto;
  } else if (name != "cuda") {
    constexpr std::string_view kPrefix = "cuda:";
    if (!name.starts_with(kPrefix) ||
        !parse_number(name.substr(kPrefix.size()), options.cuda_device) ||
        options.cuda_device < 0) {
      fail("--device takes auto, cpu, cuda or cuda:N, not ", quote(name));
    }
  }
  if (options.device == Device::Cuda && !cpu_target.empty()) {
    fail("--cpu-isa does not go with --device ", name);
  }
  return options;
}

runtime::Context open_device(SharedBundle bundle, const runtime::ContextOptions& device,
                             MessageSink& sink) {
  Stopwatch stopwatch;
  runtime::Context context(std::move(bundle), device);
  stopwatch.lap(sink, cat("opened ", placement_text(context.placement())));
  if (const std::string& why = context.fallback_reason(); !why.empty()) {
    sink.warn("running on the CPU, not the GPU: ", why);
  }
  return context;
}

std::string placement_text(const runtime::Placement& placement) {
  const bool cpu = placement.device == Device::Cpu;
  return cat(placement.name, " (", placement.target, placement.extension.empty() ? "" : "+",
             placement.extension, cpu ? cat(", ", counted(placement.threads, "thread")) : "", ')');
}

std::vector<NamedTensor> bind_buffers(runtime::Context& context, const VariantInputs& arguments,
                                      AliasBuffers aliases, MessageSink& sink) {
  context.select_variant(arguments.variant);
  for (const auto& [name, size] : arguments.dims) context.set_dim(name, size);
  sink.detail(cat("variant: ", dims_text(arguments.dims, context.variant().ranges)));
  const auto bind_input = [&](const std::string& name, const Tensor& tensor) {
    context.bind_input(name, tensor.type().dtype, tensor.bytes().data(), tensor.bytes().size());
  };
  for (const auto& [name, input] : arguments.inputs) bind_input(name, input.tensor);

  std::vector<NamedTensor> outputs;
  for (const OutputSpec& spec : arguments.output_specs) {
    Tensor tensor = spec.sizes.empty() ? Tensor(spec.type) : untouched_room(spec);
    if (spec.alias && aliases == AliasBuffers::InPlace) {
      std::ranges::copy(arguments.inputs.at(*spec.alias).tensor.bytes(), tensor.mutable_data());
      bind_input(*spec.alias, tensor);
    }
    context.bind_output(spec.name, spec.type.dtype, tensor.mutable_data(), spec.type.bytes());
    outputs.push_back({spec.name, tensor});
  }
  return outputs;
}

std::vector<NamedTensor> outputs_in(std::vector<NamedTensor> buffers, runtime::Context& context) {
  for (auto& [name, tensor] : buffers) tensor = tensor.reshaped(context.output_shape(name));
  return buffers;
}

}  // namespace detc::runner
