// Stands in for libFuzzer in an ordinary build: it reads the seeds in some folders, whole and cut.

#include <cstdio>

#include "fuzzer.h"
#include "support/error.h"
#include "support/files.h"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size);

namespace {

bool is_accepted(std::string_view seed) {
  try {
    detc::fuzz::read(seed);
    return true;
  } catch (const detc::Error&) {
    return false;
  }
}

}  // namespace

int main(int argc, char** argv) {
  constexpr size_t kCuts = 8;
  int seeds = 0;
  int accepted = 0;
  for (const char* folder : std::span(argv, argc).subspan(1)) {
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
      std::fprintf(stderr, "%s\n", path.c_str());
      const std::string seed = detc::read_file(path);
      ++seeds;
      accepted += is_accepted(seed) ? 1 : 0;
      for (size_t cut = 0; cut <= kCuts; ++cut) {
        LLVMFuzzerTestOneInput(seed.data(), seed.size() * cut / kCuts);
      }
    }
  }
  std::printf("%d of %d seeds were accepted\n", accepted, seeds);
  return 2 * accepted > seeds ? 0 : 1;  // Seeds that are refused lead a fuzzer nowhere.
}
