#include "support/error.h"

#include <cstdio>
#include <cstdlib>

#include "support/contained_bugs.h"

namespace detc {
namespace {

thread_local int containing_scopes = 0;

}  // namespace

ContainedBugs::ContainedBugs() { ++containing_scopes; }
ContainedBugs::~ContainedBugs() { --containing_scopes; }

void abort_on_bug(const char* what, const char* file, int line) {
  if (containing_scopes > 0) fail("internal error at ", file, ':', line, ": ", what);
  std::fprintf(stderr, "detc: internal error at %s:%d: %s\n", file, line, what);
  std::abort();
}

}  // namespace detc
