#include "frontend/ops/limits.h"

#include <algorithm>

#include "support/error.h"

namespace detc {

void check_elements(const Dims& shape) {
  int64_t room = kMaxElements;
  for (int64_t size : shape) room /= std::max<int64_t>(size, 1);
  if (room == 0) {
    fail("the shape [", join(shape), "] is too large: the limit is 2^40 elements in a tensor");
  }
}

void check_shape(const Dims& shape) {
  if (std::ssize(shape) > kMaxRank) {
    fail("a shape has ", shape.size(), " axes, and the limit is ", kMaxRank);
  }
  for (int64_t size : shape) {
    if (size < 0) fail("the shape [", join(shape), "] has the negative size ", size);
  }
  check_elements(shape);
}

}  // namespace detc
