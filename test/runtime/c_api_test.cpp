#include <doctest/doctest.h>

#include "fixture.h"

extern "C" int call_from_c(const char* path);

TEST_CASE("the API works from C") {
  const int failed_line = call_from_c(detc::test::TestBundle().folder.c_str());
  CHECK(failed_line == 0);
}
