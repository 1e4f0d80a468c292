#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace cudasim {

// The `CUresult` values that this driver returns: name, number, the driver's name, description.
#define CUDASIM_RESULTS(X)                                                                         \
  X(Success, 0, "CUDA_SUCCESS", "no error")                                                        \
  X(InvalidValue, 1, "CUDA_ERROR_INVALID_VALUE", "invalid argument")                               \
  X(OutOfMemory, 2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory")                                   \
  X(NotInitialized, 3, "CUDA_ERROR_NOT_INITIALIZED", "initialization error")                       \
  X(NoDevice, 100, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected")                   \
  X(InvalidDevice, 101, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal")                     \
  X(InvalidContext, 201, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context")                   \
  X(InvalidPtx, 218, "CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed")                     \
  X(UnsupportedPtxVersion, 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",                              \
    "the provided PTX was compiled with an unsupported toolchain")                                 \
  X(InvalidHandle, 400, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle")                    \
  X(IllegalState, 401, "CUDA_ERROR_ILLEGAL_STATE", "the operation is illegal in this state")       \
  X(NotFound, 500, "CUDA_ERROR_NOT_FOUND", "named symbol not found")                               \
  X(NotReady, 600, "CUDA_ERROR_NOT_READY", "device not ready")                                     \
  X(IllegalAddress, 700, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered") \
  X(LaunchTimeout, 702, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out")                       \
  X(IllegalInstruction, 715, "CUDA_ERROR_ILLEGAL_INSTRUCTION",                                     \
    "an illegal instruction was encountered")                                                      \
  X(MisalignedAddress, 716, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address")                 \
  X(LaunchFailed, 719, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure")                   \
  X(NotSupported, 801, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported")                      \
  X(CaptureUnsupported, 900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",                              \
    "operation not permitted when stream is capturing")                                            \
  X(CaptureUnjoined, 904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED",                                    \
    "capturing stream has unjoined work")                                                          \
  X(CaptureIsolation, 905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",                                  \
    "dependency created on uncaptured work in another stream")

enum class Result : int {
#define CUDASIM_ENUMERATOR(name, number, symbol, description) name = (number),
  CUDASIM_RESULTS(CUDASIM_ENUMERATOR)
#undef CUDASIM_ENUMERATOR
};

/// Whatever the driver reports. Caught at the API, which prints it and returns `result`.
struct Fault : std::runtime_error {
  Fault(Result code, const std::string& message) : std::runtime_error(message), result(code) {}
  Result result;
};

/// A piece of a message: text, or a number that is formatted only if the message is built.
struct Piece {
  Piece(std::string_view words) : text(words) {}
  Piece(const std::string& words) : text(words) {}
  Piece(const char* words) : text(words) {}
  template <class T>
    requires std::is_integral_v<T>
  Piece(T value) : number(static_cast<int64_t>(value)), is_number(true) {}

  std::string_view text;
  int64_t number = 0;
  bool is_number = false;
};
using Message = std::initializer_list<Piece>;

std::string text(Message message);
std::string hex(uint64_t number);
[[noreturn]] void fail(Result result, Message message);

}  // namespace cudasim
