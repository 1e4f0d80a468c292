#include "driver/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "fault.h"

namespace cudasim {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <class T>
T number(const char* name, T otherwise) {
  const std::string_view digits = variable(name);
  if (digits.empty()) return otherwise;
  T value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || digits[0] == '-') {
    fail(Result::InvalidValue, {name, " must be a whole number, and is '", digits, "'"});
  }
  return value;
}

}  // namespace

Settings Settings::read() {
  return {.seed = number<uint64_t>("CUDASIM_SEED", 0),
          .driver_version = number("CUDASIM_DRIVER_VERSION", 13000),
          .capability = number("CUDASIM_COMPUTE_CAPABILITY", 90),
          .devices = std::min(number("CUDASIM_DEVICES", 1), 1),
          .memory_bytes = number("CUDASIM_MEMORY_BYTES", uint64_t{80} << 30),
          .resident_blocks = std::max(number("CUDASIM_RESIDENT_BLOCKS", 8U), 1U),
          .allow_uninitialized = number("CUDASIM_ALLOW_UNINITIALIZED", 0) != 0,
          .counters_file = std::string(variable("CUDASIM_COUNTERS"))};
}

uint64_t Settings::shared_bytes_limit() const {
  if (capability < 80) return (capability == 70 ? 96 : 64) << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  return (capability >= 90 && capability < 120 ? 227 : 99) << 10;
}

int Settings::newest_ptx() const {
  // CUDA 11.x reads PTX 7.x, 12.x reads 8.x, and so on. The x is the same but for a late release.
  return (driver_version / 1000 - 4) * 10 + std::min(driver_version % 1000 / 10, 9);
}

}  // namespace cudasim
