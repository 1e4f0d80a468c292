#include <detc.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <new>

#include "detc_version.h"
#include "runtime/context.h"
#include "support/error.h"

namespace {

using namespace detc;
using namespace detc::runtime;

static_assert(DETC_BOOL == int(DType::Bool) && DETC_I8 == int(DType::I8) &&
              DETC_U8 == int(DType::U8) && DETC_F16 == int(DType::F16) &&
              DETC_F64 == int(DType::F64));
static_assert(DETC_DEVICE_CUDA == int(Device::Cuda) && DETC_DEVICE_AUTO == int(Device::Auto));
static_assert(DETC_MEMORY_DEVICE == int(Memory::Device));

/// Of a fixed size, so that it can be set when memory has run out.
class Message {
 public:
  const char* text() const { return text_; }
  void set(const char* origin, const char* cause) {
    std::snprintf(text_, sizeof text_, "%s%s%s", origin, *origin ? ": " : "", cause);
  }

 private:
  char text_[2048] = "";
};

thread_local Message thread_message;

double rounded_up(long double bound) {
  const auto near = static_cast<double>(bound);
  return near < bound ? std::nextafter(near, HUGE_VAL) : near;
}

/// What the C API shows of a variant. It points into the manifest.
struct Listing {
  explicit Listing(const Variant& variant) {
    for (const auto& [name, size] : variant.dims) dims.push_back({name.c_str(), size});
    for (const auto& [name, range] : variant.ranges) {
      ranges.push_back({name.c_str(), range.low, range.high});
    }
    for (const InputSpec& input : variant.inputs) {
      detc_tensor_info& tensor = inputs.emplace_back(describe(input));
      if (!input.range) continue;
      tensor.range_low = rounded_up(input.range->low);
      tensor.range_high = -rounded_up(-input.range->high);
    }
    for (const OutputSpec& output : variant.outputs) {
      outputs.push_back(describe(output, output.alias ? output.alias->c_str() : nullptr));
      outputs.back().size_is_found = is_found(variant, output.sizes) ? 1 : 0;
    }
    info = {dims.data(), dims.size(), inputs.size(), outputs.size(), ranges.data(), ranges.size()};
  }
  Listing(Listing&&) = default;

  template <class Spec>
  detc_tensor_info describe(const Spec& spec, const char* alias = nullptr) {
    std::vector<const char*>& texts = formulas.emplace_back();
    for (const Formula& size : spec.sizes) texts.push_back(size.text().c_str());
    return {.name = spec.name.c_str(),
            .dtype = static_cast<detc_dtype>(spec.type.dtype),
            .shape = spec.type.shape.data(),
            .rank = spec.type.shape.size(),
            .bytes = static_cast<size_t>(spec.type.bytes()),
            .alias = alias,
            .range_low = -HUGE_VAL,
            .range_high = HUGE_VAL,
            .sizes = texts.empty() ? nullptr : texts.data()};
  }

  std::vector<detc_dim> dims;
  std::vector<detc_range> ranges;
  std::vector<std::vector<const char*>> formulas;
  std::vector<detc_tensor_info> inputs;
  std::vector<detc_tensor_info> outputs;
  detc_variant_info info{};
};

}  // namespace

struct detc_bundle {
  std::shared_ptr<const Bundle> bundle;
  std::vector<Listing> listings;
};

struct detc_context {
  Context context;
  Message message;
};

namespace {

template <class Action>
detc_status guard(Message& message, Action action) noexcept {
  try {
    action();
    return DETC_OK;
  } catch (const Error& error) {
    message.set(error.origin().c_str(), error.what());
    return error.kind() == Error::Kind::BadInput ? DETC_BAD_INPUT : DETC_SYSTEM_ERROR;
  } catch (const std::bad_alloc&) {
    message.set("", "out of memory");
  } catch (const std::exception& error) {
    message.set("", error.what());
  }
  return DETC_SYSTEM_ERROR;
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail('`', name, "` is NULL");
  return pointer;
}

template <class Action>
detc_status with_context(detc_context* context, Action action) noexcept {
  return guard(context ? context->message : thread_message,
               [&] { action(required(context, "context")->context); });
}

/// C lets an enum hold any integer, and C++ does not, so this reads its bytes.
template <class To, class From>
To checked_enum(const From& from, To last, const char* name) {
  int value = 0;
  static_assert(sizeof from == sizeof value);
  std::memcpy(&value, &from, sizeof value);
  if (value < 0 || value > static_cast<int>(last)) fail(value, " is not a ", name);
  return static_cast<To>(value);
}

/// Takes options from a caller built against any version of detc.h. Fields that the caller does
/// not know are zero; fields that this version does not know must be.
template <class Options>
Options read_options(const Options* given) {
  constexpr size_t kLargestSize = 4096;
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof given->size || given->size > kLargestSize) {
    fail("the options' `size` is ", given->size, ": set it to the struct's sizeof");
  }
  const size_t known = std::min(given->size, sizeof options);
  const char* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte != 0; })) {
    fail("the options set a field that this runtime, version " DETC_VERSION ", does not have");
  }
  std::memcpy(&options, given, known);
  return options;
}

template <class T>
const T* element(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

void copy_shape(const Dims& own, int64_t* shape, size_t capacity, size_t* rank) {
  if (rank != nullptr) *rank = own.size();
  if (shape == nullptr) return;
  if (capacity < own.size())
    fail("the shape has ", own.size(), " axes, and `capacity` is ", capacity);
  std::ranges::copy(own, shape);
}

const Listing* listing_of(const detc_bundle* bundle, size_t variant) {
  return bundle ? element(bundle->listings, variant) : nullptr;
}

}  // namespace

const char* detc_version(void) { return DETC_VERSION; }

const char* detc_error_message(const detc_context* context) {
  return (context ? context->message : thread_message).text();
}

detc_status detc_bundle_load(const char* path, const detc_load_options* options,
                             detc_bundle** bundle) {
  return guard(thread_message, [&] {
    *required(bundle, "bundle") = nullptr;
    auto loaded = std::make_unique<detc_bundle>();
    loaded->bundle = std::make_shared<const Bundle>(required(path, "path"),
                                                    read_options(options).skip_constants_hash == 0);
    for (const Variant& variant : loaded->bundle->manifest().variants) {
      loaded->listings.emplace_back(variant);
    }
    *bundle = loaded.release();
  });
}

void detc_bundle_free(detc_bundle* bundle) { delete bundle; }

size_t detc_bundle_variant_count(const detc_bundle* bundle) {
  return bundle ? bundle->listings.size() : 0;
}

const detc_variant_info* detc_bundle_variant(const detc_bundle* bundle, size_t variant) {
  const Listing* listing = listing_of(bundle, variant);
  return listing ? &listing->info : nullptr;
}

const detc_tensor_info* detc_bundle_input(const detc_bundle* bundle, size_t variant, size_t index) {
  const Listing* listing = listing_of(bundle, variant);
  return listing ? element(listing->inputs, index) : nullptr;
}

const detc_tensor_info* detc_bundle_output(const detc_bundle* bundle, size_t variant,
                                           size_t index) {
  const Listing* listing = listing_of(bundle, variant);
  return listing ? element(listing->outputs, index) : nullptr;
}

detc_status detc_bundle_find_variant(const detc_bundle* bundle, const detc_dim* dims,
                                     size_t dim_count, size_t* variant) {
  return guard(thread_message, [&] {
    DimValues sizes;
    for (size_t i = 0; i < dim_count; ++i) {
      const detc_dim& dim = required(dims, "dims")[i];
      if (!sizes.emplace(required(dim.name, "name"), dim.size).second) {
        fail("dimension ", quote(dim.name), " is given twice");
      }
    }
    *required(variant, "variant") = required(bundle, "bundle")->bundle->smallest_variant(sizes);
  });
}

detc_status detc_context_create(const detc_bundle* bundle, const detc_context_options* options,
                                detc_context** context) {
  return guard(thread_message, [&] {
    *required(context, "context") = nullptr;
    const detc_context_options given = read_options(options);
    const ContextOptions chosen{.device = checked_enum(given.device, Device::Auto, "detc_device"),
                                .cuda_device = given.cuda_device,
                                .threads = given.threads,
                                .cuda_graph = given.no_cuda_graph == 0,
                                .target = given.target ? given.target : "",
                                .variant = given.variant,
                                .max_turns = given.max_turns};
    *context = new detc_context{Context(required(bundle, "bundle")->bundle, chosen)};
  });
}

void detc_context_free(detc_context* context) { delete context; }

detc_device detc_context_device(const detc_context* context) {
  return context ? static_cast<detc_device>(context->context.device()) : DETC_DEVICE_CPU;
}

const char* detc_context_target(const detc_context* context) {
  return context ? context->context.target().c_str() : "";
}

const char* detc_context_extension(const detc_context* context) {
  return context ? context->context.placement().extension.c_str() : "";
}

const char* detc_context_fallback_reason(const detc_context* context) {
  return context ? context->context.fallback_reason().c_str() : "";
}

detc_status detc_context_select_variant(detc_context* context, size_t variant) {
  return with_context(context, [&](Context& own) { own.select_variant(variant); });
}

detc_status detc_context_set_dim(detc_context* context, const char* name, int64_t size) {
  return with_context(context, [&](Context& own) { own.set_dim(required(name, "name"), size); });
}

detc_status detc_context_get_dim(detc_context* context, const char* name, int64_t* size) {
  return with_context(
      context, [&](Context& own) { *required(size, "size") = own.dim(required(name, "name")); });
}

detc_status detc_context_input_shape(detc_context* context, const char* name, int64_t* shape,
                                     size_t capacity, size_t* rank) {
  return with_context(context, [&](Context& own) {
    copy_shape(own.input_shape(required(name, "name")), shape, capacity, rank);
  });
}

detc_status detc_context_output_shape(detc_context* context, const char* name, int64_t* shape,
                                      size_t capacity, size_t* rank) {
  return with_context(context, [&](Context& own) {
    copy_shape(own.output_shape(required(name, "name")), shape, capacity, rank);
  });
}

detc_status detc_context_output_room(detc_context* context, const char* name, size_t* bytes) {
  return with_context(context, [&](Context& own) {
    *required(bytes, "bytes") = own.output_room(required(name, "name")).bytes();
  });
}

detc_status detc_context_bind_input(detc_context* context, const char* name, detc_dtype dtype,
                                    const void* data, size_t bytes, detc_memory memory) {
  return with_context(context, [&](Context& own) {
    own.bind_input(required(name, "name"), checked_enum(dtype, DType::F64, "detc_dtype"), data,
                   bytes, checked_enum(memory, Memory::Device, "detc_memory"));
  });
}

detc_status detc_context_bind_output(detc_context* context, const char* name, detc_dtype dtype,
                                     void* data, size_t bytes, detc_memory memory) {
  return with_context(context, [&](Context& own) {
    own.bind_output(required(name, "name"), checked_enum(dtype, DType::F64, "detc_dtype"), data,
                    bytes, checked_enum(memory, Memory::Device, "detc_memory"));
  });
}

detc_status detc_context_run(detc_context* context) {
  return with_context(context, [](Context& own) { own.run(); });
}

detc_status detc_context_enqueue(detc_context* context, CUstream_st* stream) {
  return with_context(context, [&](Context& own) { own.enqueue(stream); });
}

detc_status detc_context_wait(detc_context* context) {
  return with_context(context, [](Context& own) { own.wait(); });
}
