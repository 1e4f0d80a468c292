// Compares the runtime's declarations with the toolkit's. It passes by compiling.

#include <cuda.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "runtime/cuda/driver.h"

namespace detc::cuda {
namespace {

/// A type of cuda.h, as driver.h spells it.
template <class T>
struct Ours : std::type_identity<T> {};
template <class T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Ours<T> : std::type_identity<int> {};
template <>
struct Ours<const CUDA_KERNEL_NODE_PARAMS_v2> : std::type_identity<const KernelNodeParams> {};
template <class T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <class R, class... Parameters>
struct Ours<R(Parameters...)>
    : std::type_identity<typename Ours<R>::type(typename Ours<Parameters>::type...)> {};

#define TEXT(name) #name
#define EXPANDED_TEXT(name) TEXT(name)

/// cuda.h maps each name to its newest symbol. cuEventElapsedTime_v2 needs a CUDA 12.8 driver, so
/// the runtime takes the first version, which every driver has.
constexpr bool is_right_symbol(std::string_view ours, std::string_view newest) {
  return ours == newest || ours == "cuEventElapsedTime";
}

#define CHECK_CALL(name, symbol, parameters)                                      \
  static_assert(std::is_same_v<Ours<decltype(::name)>::type, Result parameters>); \
  static_assert(is_right_symbol(#symbol, EXPANDED_TEXT(name)));
DETC_CUDA_CALLS(CHECK_CALL)

#define CHECK_CONSTANT(name, official, value) static_assert((name) == (official));
DETC_CUDA_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FIELD(field)                                                                      \
  static_assert(offsetof(KernelNodeParams, field) == offsetof(CUDA_KERNEL_NODE_PARAMS, field)); \
  static_assert(                                                                                \
      std::is_same_v<decltype(KernelNodeParams::field), decltype(CUDA_KERNEL_NODE_PARAMS::field)>)
CHECK_FIELD(func);
CHECK_FIELD(gridDimX);
CHECK_FIELD(gridDimY);
CHECK_FIELD(gridDimZ);
CHECK_FIELD(blockDimX);
CHECK_FIELD(blockDimY);
CHECK_FIELD(blockDimZ);
CHECK_FIELD(sharedMemBytes);
CHECK_FIELD(kernelParams);
CHECK_FIELD(extra);
CHECK_FIELD(kern);
CHECK_FIELD(ctx);
static_assert(sizeof(KernelNodeParams) == sizeof(CUDA_KERNEL_NODE_PARAMS));

}  // namespace
}  // namespace detc::cuda
