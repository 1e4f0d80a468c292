#include "target/target.h"

#include <doctest/doctest.h>

#include "target/host.h"

namespace detc::test {
namespace {

TEST_CASE("each CPU target has the registers and the instructions of its set") {
  const CpuMachine avx2 = target_named("x86-64-v3").cpu(), avx512 = target_named("x86-64-v4").cpu();
  const CpuMachine neon = target_named("aarch64").cpu();
  CHECK(avx2.vector_bytes == 32);
  CHECK(avx2.vector_registers == 16);
  CHECK(avx512.vector_bytes == 64);
  CHECK(avx512.vector_registers == 32);
  CHECK(neon.vector_bytes == 16);
  CHECK(neon.vector_registers == 32);
  CHECK(avx2.streaming_stores);
  CHECK(!neon.streaming_stores);
  CHECK(!neon.compresses_lanes);
}

TEST_CASE("no GPU target gives a block more shared memory than an sm_86 has") {
  for (const Target& target : resolve_targets({"sm_80", "sm_86", "sm_90", "sm_121"})) {
    CHECK(target.device() == Device::Gpu);
    CHECK(target.gpu().block.shared_bytes <= 99 * 1024);
  }
}

TEST_CASE("a target has no facts of the other kind of device") {
  CHECK_THROWS(target_named("x86-64-v3").gpu());
  CHECK_THROWS(target_named("sm_80").cpu());
}

TEST_CASE("the host is the best target that the runtime would choose") {
  CHECK(resolve_targets({"host"})[0].name == cpu::supported_targets().front());
}

}  // namespace
}  // namespace detc::test
