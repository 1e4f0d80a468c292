#include "frontend/control/loop.h"

#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "frontend/control/measure.h"

namespace detc::test {
namespace {

TEST_CASE("a counted loop") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {5}}});
  Loop loop(builder, "y", 7);
  const Value state = loop.carry("y", x);
  builder.output("y", loop.finish({elementwise(Op::Add, {state, x})})[0]);
  CHECK(disagreement(std::move(builder).finish()) == "");
}

}  // namespace
}  // namespace detc::test
