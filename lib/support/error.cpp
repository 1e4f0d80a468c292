#include "support/error.h"

#include <cstdio>
#include <cstdlib>

namespace detc {

void abort_on_bug(const char* what, const char* file, int line) {
  std::fprintf(stderr, "detc: internal error at %s:%d: %s\n", file, line, what);
  std::abort();
}

}  // namespace detc
