#include "opt/fusion/merging/row_readers.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// A row's maximum, which two kernels read.
Program shares(int length, std::string_view dividend) {
  return fuse(make_graph(cat("x i32[4,", length, "] z i32[4,", length, ']'),
                         {node("m", "reduce_max", "'x'", "'axes': [1], 'keepdims': true"),
                          node("s", "neg", "'m'"), node("q", "div", cat(dividend, ", 'm'")),
                          node("t", "sum", "'q'", "'axes': [1]")},
                         "'s', 'q', 't'"),
              true);
}

TEST_CASE("a reduction of short rows takes in the kernels that read its rows") {
  check_pass(fuse_row_readers, shares(32, "'x'"), R"(
    lanes over 4 x 32 (p0: out m, p1: x)
      %0: i32 = p1[32*i0 + i1]
      %1: i32 = reduce max %0
      p0[i0] = %1
    loop over 4 (p0: out s, p1: m)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    loop over 128 (p0: out q, p1: x, p2: m)
      %0: i32 = p1[i0]
      %1: i32 = p2[div(i0, 32)]
      %2: i32 = div %0 %1
      p0[i0] = %2
    lanes over 4 x 32 (p0: out t, p1: q)
      %0: i32 = p1[32*i0 + i1]
      %1: i32 = reduce add %0
      p0[i0] = %1
    ==>
    lanes over 4 x 32 (p0: out s, p1: out q, p2: out t, p3: x)
      %0: i32 = p3[32*i0 + i1]
      %1: i32 = reduce max %0
      %2: i32 = neg %1
      %3: i32 = div %0 %1
      %4: i32 = reduce add %3
      p0[i0] = %2
      p1[32*i0 + i1] = %3
      p2[i0] = %4
  )");
}

TEST_CASE("long rows, and readers of other memory, keep their kernels") {
  CHECK(fuse_row_readers(shares(33, "'x'")).kernels.size() == 4);
  CHECK(fuse_row_readers(shares(32, "'z'")).kernels.size() == 3);
}

}  // namespace
}  // namespace detc::test
