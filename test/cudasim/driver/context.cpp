#include "driver/context.h"

#include <cstdio>
#include <mutex>

// Initialisation, the device and its primary context.
namespace cudasim {
namespace {

struct Driver {
  std::mutex mutex;
  bool initialized = false;
  int references = 0;
  std::optional<Context> primary;
};

/// Never destroyed, because the host's own destructors may still call the driver.
Driver& driver() {
  static Driver& instance = *new Driver;
  return instance;
}

// Contexts are all the primary one, so a thread's stack of them is its depth.
thread_local int context_depth = 0;

void* primary_handle() { return &driver().primary; }

void check_device(int device) {
  if (!driver().initialized) fail(Result::NotInitialized, {"cuInit has not been called"});
  if (device != 0) fail(Result::InvalidDevice, {"there is no device ", device});
}

Settings device_settings(int device) {
  check_device(device);
  return Settings::read();
}

void check_handle(void* context) {
  if (context != primary_handle() || !driver().primary) {
    fail(Result::InvalidContext, {"the context is not the retained primary one"});
  }
}

int device_attribute(const Settings& settings, int attribute) {
  switch (attribute) {
    case 1:  // Threads in a block, and its size in x and y.
    case 2:
    case 3: return 1024;
    case 4: return 64;
    case 5: return INT32_MAX;  // The grid's size in x, y and z.
    case 6:
    case 7: return 65535;
    case 8: return kDefaultSharedBytesLimit;
    case 9:  // Constant memory, and registers in a block.
    case 12: return 65536;
    case 10: return kLanes;
    case 16: return 132;   // Multiprocessors.
    case 39: return 2048;  // Threads on each.
    case 75: return settings.capability / 10;
    case 76: return settings.capability % 10;
    case 81: return static_cast<int>(settings.shared_bytes_limit()) + 1024;
    case 97: return static_cast<int>(settings.shared_bytes_limit());
    default: fail(Result::InvalidValue, {"device attribute ", attribute, " is not supported"});
  }
}

Result describe(Result error, const char** text, bool as_name) {
  if (text == nullptr) return Result::InvalidValue;
  *text = nullptr;
#define CUDASIM_DESCRIBE(name, number, symbol, description) \
  if (error == Result::name) *text = as_name ? (symbol) : (description);
  CUDASIM_RESULTS(CUDASIM_DESCRIBE)
#undef CUDASIM_DESCRIBE
  return *text == nullptr ? Result::InvalidValue : Result::Success;
}

/// A process may end without releasing the context.
__attribute__((destructor)) void save_counters_at_exit() {
  guarded("exit", [] {
    if (driver().primary) driver().primary->save_counters();
  });
}

}  // namespace

Context::Context(const Settings& chosen)
    : settings(chosen),
      machine(chosen.seed),
      timeline(machine),
      default_stream{timeline.add_queue(), true} {
  machine.capability = settings.capability;
  machine.resident_blocks = settings.resident_blocks;
  machine.allow_uninitialized = settings.allow_uninitialized;
  machine.counting = !settings.counters_file.empty();
}

void Context::save_counters() const {
  if (machine.counting && !write_counters(counters, settings.counters_file)) {
    fail(Result::InvalidValue, {"cannot write the counters to ", settings.counters_file});
  }
}

Result guarded(const char* call, Body<> body) {
  const std::lock_guard lock(driver().mutex);
  try {
    body();
    return Result::Success;
  } catch (const Fault& fault) {
    if (*fault.what() != 0) std::fprintf(stderr, "cudasim: %s: %s\n", call, fault.what());
    return fault.result;
  } catch (const std::bad_alloc&) {
    std::fprintf(stderr, "cudasim: %s: the host is out of memory\n", call);
    return Result::OutOfMemory;
  }
}

Result in_context(const char* call, Body<Context&> body) {
  return guarded(call, [&] {
    if (!driver().initialized) fail(Result::NotInitialized, {"cuInit has not been called"});
    if (context_depth == 0 || !driver().primary) {
      fail(Result::InvalidContext, {"this thread has no current context"});
    }
    driver().primary->timeline.check_alive();
    ++driver().primary->totals[call];
    body(*driver().primary);
  });
}

CUDASIM_API cuGetErrorName(Result error, const char** name) { return describe(error, name, true); }

CUDASIM_API cuGetErrorString(Result error, const char** text) {
  return describe(error, text, false);
}

CUDASIM_API cuDriverGetVersion(int* version) {
  return guarded(__func__, [&] { output(version) = Settings::read().driver_version; });
}

CUDASIM_API cuInit(unsigned flags) {
  return guarded(__func__, [&] {
    if (flags != 0) fail(Result::InvalidValue, {"the flags must be 0"});
    if (Settings::read().devices == 0) fail(Result::NoDevice, {});
    driver().initialized = true;
  });
}

CUDASIM_API cuDeviceGetCount(int* count) {
  return guarded(__func__, [&] { output(count) = device_settings(0).devices; });
}

CUDASIM_API cuDeviceGet(int* device, int ordinal) {
  return guarded(__func__, [&] {
    check_device(ordinal);
    output(device) = ordinal;
  });
}

CUDASIM_API cuDeviceGetName(char* name, int size, int device) {
  return guarded(__func__, [&] {
    std::snprintf(&output(name), std::max(size, 0), "cudasim (simulated sm_%d)",
                  device_settings(device).capability);
  });
}

CUDASIM_API cuDeviceGetAttribute(int* value, int attribute, int device) {
  return guarded(__func__,
                 [&] { output(value) = device_attribute(device_settings(device), attribute); });
}

CUDASIM_API cuDevicePrimaryCtxRetain(void** context, int device) {
  return guarded(__func__, [&] {
    const Settings settings = device_settings(device);
    output(context) = primary_handle();
    if (driver().references++ == 0) driver().primary.emplace(settings);
  });
}

CUDASIM_API cuDevicePrimaryCtxRelease_v2(int device) {
  return guarded(__func__, [&] {
    check_device(device);
    check_handle(primary_handle());
    if (--driver().references > 0) return;
    const auto destroy = [](Driver* owner) { owner->primary.reset(); };
    const std::unique_ptr<Driver, decltype(destroy)> even_on_failure(&driver());
    driver().primary->save_counters();
  });
}

CUDASIM_API cuCtxPushCurrent_v2(void* context) {
  return guarded(__func__, [&] {
    check_handle(context);
    ++context_depth;
  });
}

CUDASIM_API cuCtxPopCurrent_v2(void** context) {
  return guarded(__func__, [&] {
    if (context_depth == 0) fail(Result::InvalidContext, {"this thread has no current context"});
    --context_depth;
    if (context != nullptr) *context = primary_handle();
  });
}

CUDASIM_API cuCtxSetCurrent(void* context) {
  return guarded(__func__, [&] {
    if (context != nullptr) check_handle(context);
    context_depth = std::max(context_depth - 1, 0) + (context != nullptr ? 1 : 0);
  });
}

CUDASIM_API cuCtxGetCurrent(void** context) {
  return guarded(__func__,
                 [&] { output(context) = context_depth > 0 ? primary_handle() : nullptr; });
}

// The one call that a real driver lacks.
CUDASIM_API cudasimTotal(const char* name, uint64_t* total) {
  return in_context(__func__, [&](const Context& context) {
    const auto entry = context.totals.find(&output(name));
    output(total) = entry == context.totals.end() ? 0 : entry->second;
  });
}

CUDASIM_API cuCtxSynchronize() {
  return in_context(__func__, [](Context& context) { context.synchronize(); });
}

}  // namespace cudasim
