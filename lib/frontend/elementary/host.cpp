// A stray `double` would make the host's `f32` steps differ from those of compiled code.
#pragma GCC diagnostic error "-Wdouble-promotion"

#include "frontend/elementary/host.h"

#include "frontend/elementary/functions.h"
#include "frontend/elementary/host_machine.h"
#include "frontend/elementary/normal.h"

namespace detc {

float elementary(Op op, float a, float b) { return math::evaluate<math::Host<float>>(op, a, b); }

double elementary(Op op, double a, double b) {
  return math::evaluate<math::Host<double>>(op, a, b);
}

float normal_of_word(uint32_t word) { return math::normal<math::Host<float>>(word); }

}  // namespace detc
