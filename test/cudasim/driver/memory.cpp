#include "driver/context.h"

// A copy takes host memory to be pageable. One from it is staged at the call, and every copy is as
// asynchronous as the driver's documentation allows.
namespace cudasim {
namespace {

Region& region_for(Context& context, uint64_t address, uint64_t bytes) {
  Region* region = context.machine.memory.find(address, bytes);
  if (region == nullptr) {
    fail(Result::InvalidValue, {bytes, " bytes at ", hex(address), ", ",
                                context.machine.memory.locate(address), ": out of bounds"});
  }
  return *region;
}

uint8_t* touch(Context& context, uint64_t address, uint64_t bytes, bool writes) {
  return access_range(context.machine.order, region_for(context, address, bytes), address, bytes,
                      writes, context.machine.allow_uninitialized);
}

/// Submits work on `bytes` bytes at each of the device addresses.
void submit(Context& context, Stream* handle, const char* what,
            std::initializer_list<uint64_t> addresses, size_t bytes, std::function<void()> run) {
  Stream& stream = context.stream(handle);
  if (bytes == 0) return;
  for (const uint64_t address : addresses) region_for(context, address, bytes);
  context.submit(stream, {{.name = text({what, " in stream ", stream.queue})}, std::move(run)});
}

void copy_to_device(Context& context, uint64_t to, const void* from, size_t bytes, Stream* stream) {
  if (bytes != 0) region_for(context, to, bytes);
  const auto* first = bytes == 0 ? nullptr : &output(static_cast<const uint8_t*>(from));
  submit(context, stream, "a copy to the device", {to}, bytes,
         [&context, to, staged = std::vector<uint8_t>(first, first + bytes)] {
           std::memcpy(touch(context, to, staged.size(), true), staged.data(), staged.size());
         });
}

void copy_to_host(Context& context, void* to, uint64_t from, size_t bytes, Stream* stream) {
  if (bytes != 0) output(static_cast<uint8_t*>(to));
  context.totals["bytes_to_host"] += bytes;
  submit(context, stream, "a copy to the host", {from}, bytes, [&context, to, from, bytes] {
    std::memcpy(to, touch(context, from, bytes, false), bytes);
  });
}

uint64_t mapped_address(const Context& context, void* pointer) {
  const auto found = context.mapped.find(pointer);
  if (found == context.mapped.end()) {
    fail(Result::InvalidValue, {"the pointer is not the start of live mapped host memory"});
  }
  return found->second;
}

void wait_for_default_stream(Context& context) {
  context.timeline.wait_for(context.tail(context.default_stream));
}

}  // namespace

Region& Context::allocate(const std::string& description, uint64_t bytes) {
  if (bytes > settings.memory_bytes - machine.memory.used()) fail(Result::OutOfMemory, {});
  return machine.memory.allocate(description, bytes, machine.random);
}

CUDASIM_API cuMemAlloc_v2(uint64_t* pointer, size_t bytes) {
  return in_context(__func__, [&](Context& context) {
    if (bytes == 0) fail(Result::InvalidValue, {"cannot allocate 0 bytes"});
    uint64_t& address = output(pointer);
    address = context.allocate(text({"allocation ", ++context.allocations}), bytes).base;
  });
}

CUDASIM_API cuMemFree_v2(uint64_t pointer) {
  return in_context(__func__, [&](Context& context) {
    if (pointer == 0) return;
    const Region* region = context.machine.memory.find(pointer, 1);
    if (region == nullptr || region->base != pointer || !region->name.starts_with("allocation")) {
      fail(Result::InvalidValue, {hex(pointer), " is not the start of a live allocation"});
    }
    context.synchronize();
    context.machine.memory.release(pointer);
  });
}

// The host reaches the region's own bytes. Its accesses are not seen, so they all count as written.
CUDASIM_API cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    constexpr unsigned kDeviceMap = 2;
    if (flags != kDeviceMap) fail(Result::NotSupported, {"only mapped host memory is supported"});
    if (bytes == 0) fail(Result::InvalidValue, {"cannot allocate 0 bytes"});
    void*& on_host = output(pointer);
    Region& region = context.allocate(text({"host allocation ", ++context.allocations}), bytes);
    region.initialize({});
    on_host = region.at(region.base);
    context.mapped[on_host] = region.base;
  });
}

CUDASIM_API cuMemHostGetDevicePointer_v2(uint64_t* on_device, void* on_host, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    if (flags != 0) fail(Result::InvalidValue, {"unknown flags"});
    output(on_device) = mapped_address(context, on_host);
  });
}

CUDASIM_API cuMemFreeHost(void* pointer) {
  return in_context(__func__, [&](Context& context) {
    const uint64_t address = mapped_address(context, pointer);
    context.synchronize();
    context.machine.memory.release(address);
    context.mapped.erase(pointer);
  });
}

CUDASIM_API cuMemGetInfo_v2(size_t* free, size_t* total) {
  return in_context(__func__, [&](Context& context) {
    output(total) = context.settings.memory_bytes;
    output(free) = *total - context.machine.memory.used();
  });
}

CUDASIM_API cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, Stream* stream) {
  return in_context(__func__,
                    [&](Context& context) { copy_to_device(context, to, from, bytes, stream); });
}

CUDASIM_API cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream* stream) {
  return in_context(__func__,
                    [&](Context& context) { copy_to_host(context, to, from, bytes, stream); });
}

// It returns once the bytes are staged, which may be before they are on the device.
CUDASIM_API cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
  return in_context(__func__, [&](Context& context) {
    wait_for_default_stream(context);
    copy_to_device(context, to, from, bytes, nullptr);
  });
}

CUDASIM_API cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  return in_context(__func__, [&](Context& context) {
    copy_to_host(context, to, from, bytes, nullptr);
    wait_for_default_stream(context);
  });
}

CUDASIM_API cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Stream* stream) {
  return in_context(__func__, [&](Context& context) {
    submit(context, stream, "a copy on the device", {to, from}, bytes, [&context, to, from, bytes] {
      const uint8_t* source = touch(context, from, bytes, false);
      std::memmove(touch(context, to, bytes, true), source, bytes);
    });
  });
}

CUDASIM_API cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, Stream* stream) {
  return in_context(__func__, [&](Context& context) {
    submit(context, stream, "a fill", {to}, bytes, [&context, to, value, bytes] {
      std::memset(touch(context, to, bytes, true), value, bytes);
    });
  });
}

}  // namespace cudasim
