#include "runtime/check_log.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "tensor/checks.h"

namespace detc::runtime {

CheckLog::CheckLog(const Manifest& manifest) {
  for (const Variant& variant : manifest.variants) {
    parts_.push_back({&variant.checks, bytes_});
    bytes_ += round_up(variant.checks.size() * sizeof(uint64_t), kBufferAlignment);
  }
}

void CheckLog::attach(std::byte* memory) {
  memory_ = memory;
  clear();
}

void CheckLog::clear() { std::fill_n(memory_, bytes_, std::byte{0}); }

void CheckLog::report() {
  for (Part& part : parts_) {
    if (!std::exchange(part.ran, false) && !part.captured) continue;
    for (size_t index = 0; index < part.checks->size(); ++index) {
      uint64_t distance = 0;
      std::memcpy(&distance, memory_ + part.offset + index * sizeof distance, sizeof distance);
      if (const auto message = check_failure((*part.checks)[index], distance)) {
        clear();
        fail(*message);
      }
    }
  }
}

}  // namespace detc::runtime
