#include <cstdio>

#include "driver/context.h"
#include "ptx/decoder.h"

// Modules, their functions, and launches.
namespace cudasim {
namespace {

constexpr int kErrorLog = 5, kErrorLogBytes = 6;
constexpr int kMaxThreads = 0, kStaticShared = 1, kMaxDynamicShared = 8, kCarveout = 9;

void check_header(const Source& source, const Settings& settings) {
  if (source.version > settings.newest_ptx()) {
    fail(Result::UnsupportedPtxVersion, {"PTX ", source.version / 10, ".", source.version % 10,
                                         " is too new for driver ", settings.driver_version});
  }
  if (source.target_is_exact ? source.target != settings.capability
                             : source.target > settings.capability) {
    fail(Result::InvalidPtx,
         {"PTX for sm_", source.target, " does not run on sm_", settings.capability});
  }
}

void check_limits(const Kernel& kernel, const Source& source) {
  const auto check = [&](const char* what, uint64_t bytes, uint64_t limit) {
    if (bytes <= limit) return;
    fail(Result::InvalidPtx, {"kernel ", kernel.name, " has ", bytes, " bytes of ", what,
                              ", and the limit is ", limit});
  };
  check("parameters", kernel.parameter_bytes, source.version >= 81 ? 32764 : 4096);
  check("static shared memory", kernel.shared_bytes, kDefaultSharedBytesLimit);
  check("local memory", kernel.local_bytes, 512 << 10);
}

std::vector<uint8_t> initial_bytes(const Variable& variable) {
  std::vector<uint8_t> bytes(variable.bytes);
  const size_t size = variable.type.bytes();
  for (size_t i = 0; i < variable.initializer.size(); ++i) {
    const Term& term = variable.initializer[i];
    if (term.kind == Term::Name || !term.items.empty() || (i + 1) * size > bytes.size()) {
      fail(Result::InvalidPtx, {"PTX line ", variable.line,
                                ": an initialiser must be a flat list of numbers that fits"});
    }
    const uint64_t bits = literal_bits(term, variable.type);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

GlobalAddresses place_variables(Context& context, const Source& source, Module& module) {
  GlobalAddresses addresses;
  uint64_t constant_bytes = 0;
  for (const Variable& variable : source.variables) {
    if (variable.external || (variable.space != Space::Global && variable.space != Space::Const)) {
      continue;
    }
    if (variable.space == Space::Const) constant_bytes += variable.bytes;
    if (constant_bytes > 64 << 10) {
      fail(Result::InvalidPtx, {"the module has more than 65536 bytes of constant memory"});
    }
    Region& region = context.allocate(text({"variable ", variable.name}), variable.bytes);
    module.variables.emplace(variable.name, &region);
    region.read_only = variable.space == Space::Const;
    region.initialize(initial_bytes(variable));
    addresses[variable.name] = region.base;
  }
  return addresses;
}

void unload(Context& context, const Module& module) {
  for (const auto& [name, function] : module.functions) context.functions.remove(function);
  for (const auto& [name, region] : module.variables) context.machine.memory.release(region->base);
}

Module load(Context& context, std::string_view ptx) {
  const Source source = parse_ptx(ptx);
  check_header(source, context.settings);
  Module module;
  try {
    const GlobalAddresses addresses = place_variables(context, source, module);
    for (const Function& entry : source.functions) {
      if (!entry.is_kernel) continue;
      auto kernel = std::make_shared<const Kernel>(
          decode_kernel(source, entry, addresses, context.machine.random));
      check_limits(*kernel, source);
      module.functions.emplace(
          entry.name,
          context.functions.add({kernel, kDefaultSharedBytesLimit - kernel->shared_bytes}));
    }
  } catch (const Fault&) {
    unload(context, module);
    throw;
  }
  return module;
}

void write_error_log(const char* message, std::span<int> options, void** values) {
  const auto value = [&](int option) -> void** {
    const auto found = std::find(options.begin(), options.end(), option);
    return found == options.end() ? nullptr : values + (found - options.begin());
  };
  void **log = value(kErrorLog), **size = value(kErrorLogBytes);
  if (log == nullptr || size == nullptr) return;
  const auto capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size));
  std::snprintf(static_cast<char*>(*log), capacity, "%s", message);
  *size = reinterpret_cast<void*>(std::min<size_t>(std::strlen(message), capacity));
}

void check_shape(const LoadedFunction& function, const LaunchParameters& launch) {
  const Kernel& kernel = *function.kernel;
  const Dim3 grid = launch.grid, block = launch.block;
  const auto refuse = [&](Message why) {
    fail(Result::InvalidValue, {"kernel ", kernel.name, ", grid ", grid.text(), ", block ",
                                block.text(), ": ", text(why)});
  };
  if (grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535 || grid.volume() == 0) {
    refuse({"a grid is from (1,1,1) to (2147483647,65535,65535)"});
  }
  if (block.x > 1024 || block.y > 1024 || block.z > 64 || block.volume() == 0 ||
      block.volume() > kernel.max_threads) {
    refuse({"a block has from 1 to ", kernel.max_threads, " threads, and at most 64 in z"});
  }
  if (!kernel.required_block.empty() &&
      kernel.required_block != std::vector<uint64_t>{block.x, block.y, block.z}) {
    refuse({"the block is not the one in .reqntid"});
  }
  if (launch.shared_bytes > function.dynamic_shared_limit) {
    refuse({launch.shared_bytes, " bytes of dynamic shared memory exceed the function's limit of ",
            function.dynamic_shared_limit});
  }
}

}  // namespace

std::shared_ptr<const Launch> prepare_launch(Context& context, const LaunchParameters& parameters) {
  const LoadedFunction& function = context.functions.get(parameters.function);
  check_shape(function, parameters);
  if (parameters.extra != nullptr) fail(Result::NotSupported, {"'extra' is not supported"});
  const Kernel& kernel = *function.kernel;
  Launch launch{function.kernel, parameters.grid, parameters.block, parameters.shared_bytes};
  launch.parameters.resize(kernel.parameter_bytes);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const auto* value = static_cast<const uint8_t*>((&output(parameters.parameters))[i]);
    std::memcpy(&launch.parameters[kernel.parameters[i].address], &output(value),
                kernel.parameters[i].bytes);
  }
  return std::make_shared<const Launch>(std::move(launch));
}

Task Context::launch_task(const std::shared_ptr<const Launch>& launch, const std::string& where) {
  ++totals["kernels"];
  return {{.name = text({"kernel ", launch->kernel->name, " in ", where}),
           .kernel = launch->kernel,
           .grid = launch->grid,
           .block = launch->block},
          [this, launch] { run_launch(machine, *launch, counters[launch->kernel->name]); }};
}

CUDASIM_API cuModuleLoadDataEx(Module** module, const char* image, unsigned count, int* options,
                               void** values) {
  return in_context(__func__, [&](Context& context) {
    try {
      Module*& handle = output(module);
      handle = context.modules.add(load(context, &output(image)));
    } catch (const Fault& fault) {
      write_error_log(fault.what(), {options, count}, values);
      throw;
    }
  });
}

CUDASIM_API cuModuleLoadData(Module** module, const char* image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUDASIM_API cuModuleUnload(Module* module) {
  return in_context(__func__, [&](Context& context) {
    context.synchronize();
    unload(context, context.modules.get(module));
    context.modules.remove(module);
  });
}

CUDASIM_API cuModuleGetFunction(LoadedFunction** function, Module* module, const char* name) {
  return in_context(__func__, [&](Context& context) {
    const auto& functions = context.modules.get(module).functions;
    const auto found = functions.find(&output(name));
    if (found == functions.end()) fail(Result::NotFound, {"the module has no kernel ", name});
    output(function) = found->second;
  });
}

CUDASIM_API cuFuncSetAttribute(LoadedFunction* handle, int attribute, int value) {
  return in_context(__func__, [&](Context& context) {
    LoadedFunction& function = context.functions.get(handle);
    if (attribute == kCarveout && value >= -1 && value <= 100) return;
    if (attribute != kMaxDynamicShared) {
      fail(Result::InvalidValue, {"attribute ", attribute, " cannot be set to ", value});
    }
    const uint64_t room = context.settings.shared_bytes_limit() - function.kernel->shared_bytes;
    if (value < 0 || static_cast<uint64_t>(value) > room) {
      fail(Result::InvalidValue, {"kernel ", function.kernel->name, " can have at most ", room,
                                  " bytes of dynamic shared memory, not ", value});
    }
    function.dynamic_shared_limit = value;
  });
}

CUDASIM_API cuFuncGetAttribute(int* value, int attribute, LoadedFunction* handle) {
  return in_context(__func__, [&](Context& context) {
    const LoadedFunction& function = context.functions.get(handle);
    switch (attribute) {
      case kMaxThreads: output(value) = static_cast<int>(function.kernel->max_threads); break;
      case kStaticShared: output(value) = static_cast<int>(function.kernel->shared_bytes); break;
      case kMaxDynamicShared:
        output(value) = static_cast<int>(function.dynamic_shared_limit);
        break;
      default: fail(Result::InvalidValue, {"function attribute ", attribute, " is not supported"});
    }
  });
}

CUDASIM_API cuLaunchKernel(LoadedFunction* function, unsigned grid_x, unsigned grid_y,
                           unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                           unsigned shared_bytes, Stream* handle, void** parameters, void** extra) {
  return in_context(__func__, [&](Context& context) {
    Stream& stream = context.stream(handle);
    const Dim3 grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
    const auto launch =
        prepare_launch(context, {function, grid, block, shared_bytes, parameters, extra});
    if (CapturePoint& capture = stream.capture; capture.graph != nullptr) {
      capture.dependencies = {
          add_node(context, *capture.graph, capture.dependencies, launch)->index};
    } else {
      context.submit(stream, context.launch_task(launch, text({"stream ", stream.queue})));
    }
  });
}

}  // namespace cudasim
