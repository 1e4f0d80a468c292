#include "fuzzer.h"

#include <sys/mman.h>

#include <algorithm>

#include "support/error.h"
#include "support/files.h"
#include "support/printable.h"
#include "support/sha256.h"

namespace detc::fuzz {

void check_printable(std::string lines) {
  std::ranges::replace(lines, '\n', ' ');
  if (printable(lines) != lines) abort_on_bug(printable(lines).c_str(), __FILE_NAME__, __LINE__);
}

std::filesystem::path file_with(std::string_view bytes) {
  static const Descriptor file(memfd_create("input", 0), "input", "create the file");
  std::filesystem::path path = cat("/proc/self/fd/", file.number());
  write_file(path, bytes);
  return path;
}

void check_stored(const Tensor& tensor, size_t file_bytes) {
  DETC_ASSERT(tensor.bytes().size() <= file_bytes);
  DETC_ASSERT(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % size_of(tensor.type().dtype) ==
              0);
  sha256_hex(tensor.bytes());
}

}  // namespace detc::fuzz

/// libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    detc::fuzz::read({bytes, size});
  } catch (const detc::Error& error) {
    const std::string report = error.report();
    detc::fuzz::check_printable(report);
    if (error.kind() != detc::Error::Kind::BadInput)
      detc::abort_on_bug(report.c_str(), __FILE_NAME__, __LINE__);
  }
  return 0;
}
