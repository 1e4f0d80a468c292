#include "device.h"

namespace cudasim {
namespace {

// Each kernel gets 256 bytes of which the first 128 are zeros, and has two shared arrays. %r2 is
// the address of the thread's word in the first, and %r3 that of its neighbour's.
struct Case {
  const char* code;
  Shape shape;
  int result;
  const char* message = "";
};

void check(std::initializer_list<Case> cases) {
  for (const Case& one : cases) {
    for (int seed = 0; seed < 4; ++seed) {
      INFO(std::string(one.code), ", seed ", seed);
      Device device(seed);
      device.load(kernel_with(
          std::string("mov.u32 %r4, s; mad.lo.u32 %r2, %r0, 4, %r4; xor.b32 %r3, %r0, 1;"
                      "mad.lo.u32 %r3, %r3, 4, %r4; setp.eq.u32 %p0, %r0, 0;") +
              one.code,
          ".shared .align 4 .b8 s[256]; .shared .align 4 .b8 t[256]; .const .u32 c = 1;"
          ".extern .shared .align 16 .b8 dynamic[];"));
      const DevicePointer data = device.allocate(256);
      const char zeros[128] = {};
      cuMemcpyHtoD_v2(data, zeros, sizeof zeros);
      CHECK_MESSAGE(device.run("k", one.shape, data) == one.result, device.messages());
      device.check_said({one.message});
    }
  }
}

TEST_CASE("accesses out of bounds") {
  check({{"ld.global.u32 %r5, [%d0+-4];", {}, kIllegalAddress, "offset -4 of allocation 1"},
         {"cvta.shared.u64 %d1, s; cvt.u32.u64 %r5, %d1; st.shared.u32 [%r5], 0;",
          {},
          kIllegalAddress},
         {"ld.u32 %r5, [0];", {}, kIllegalAddress, "near no live allocation"},
         {"@%p0 st.shared.u32 [t], 0; st.shared.u32 [%r2], 0;",
          {1, 65},
          kIllegalAddress,
          "offset 256 of shared variable s"},
         {"st.shared.u32 [dynamic+60], 0;", {1, 1, 64}, 0},
         {"st.shared.u32 [dynamic+64], 0;", {1, 1, 64}, kIllegalAddress, "dynamic shared memory"},
         {".local .u32 x; st.local.u32 [x+4], 0;", {}, kIllegalAddress, "local address 0x4"},
         {"ld.param.u64 %d1, [p+8];", {}, kIllegalAddress, "parameter address"},
         {"cvta.const.u64 %d1, c; st.u32 [%d1], 0;", {}, kIllegalAddress, "constant memory"}});
}

TEST_CASE("misaligned accesses") {
  check({{"ld.global.u32 %r5, [%d0+2];", {}, kMisaligned, "PTX line 5"},
         {"ld.global.v4.u32 {%r5, %r6, %r7, %r8}, [%d0+8];", {}, kMisaligned, "read of 16 bytes"},
         {"st.shared.u64 [s], 0;", {}, kMisaligned, "shared variable s"}});
}

TEST_CASE("reads of uninitialised memory") {
  check({{"ld.global.u32 %r5, [%d0+128];", {}, kLaunchFailed, "uninitialised"},
         {"st.u8 [%d0+128], 0; ld.u8 %r5, [%d0+128];", {}, 0},
         {"st.u8 [%d0+128], 0; ld.u16 %r5, [%d0+128];", {}, kLaunchFailed, "uninitialised"},
         {"st.u32 [%d0+128], 0; ld.v2.u32 {%r5, %r6}, [%d0+128];", {}, kLaunchFailed, "uninit"},
         {"atom.global.add.u32 %r5, [%d0+128], 1;", {}, kLaunchFailed, "uninitialised"},
         {".local .u32 x; ld.local.u32 %r5, [x];", {}, kLaunchFailed, "uninitialised"},
         // What one block leaves in shared memory is not there for the next.
         {"atom.add.u32 %r5, [%d0], 1; setp.eq.u32 %p1, %r5, 0; @%p1 st.shared.u32 [s], 0;"
          "ld.shared.u32 %r5, [s];",
          {2, 1},
          kLaunchFailed,
          "uninitialised"}});
}

TEST_CASE("races, and the synchronisation that prevents each") {
  check({{"st.shared.u32 [%r2], 0; ld.shared.u32 %r5, [%r3];",
          {1, 32},
          kLaunchFailed,
          "race within a warp: nothing orders it after the write by kernel k in stream 0, PTX "
          "line 5, block (0,0,0), thread (1,0,0)"},
         {"st.shared.u32 [%r2], 0; bar.warp.sync -1; ld.shared.u32 %r5, [%r3];", {1, 64}, 0},
         {"st.shared.u32 [%r2], 0; bar.warp.sync 3; ld.shared.u32 %r5, [%r3];", {1, 2}, 0},
         {"st.shared.u32 [%r2], 0; and.b32 %r5, %r0, 1; shl.b32 %r5, 5, %r5; bar.warp.sync %r5;"
          "ld.shared.u32 %r5, [%r3];",
          {1, 4},
          kLaunchFailed,
          "race within a warp"},
         {"st.shared.u32 [%r2], 0; and.b32 %r5, %r0, 2; shl.b32 %r5, 3, %r5; bar.warp.sync %r5;"
          "ld.shared.u32 %r5, [%r3];",
          {1, 4},
          0},
         {"ld.u32 %r5, [%d0]; bar.warp.sync -1; @%p0 st.u32 [%d0], 1;",
          {1, 64},
          kLaunchFailed,
          "race within a block"},
         {"ld.u32 %r5, [%d0]; bar.sync 0; @%p0 st.u32 [%d0], 1;", {1, 64}, 0},
         {"ld.u32 %r5, [%d0]; bar.sync 0; @%p0 st.u32 [%d0], 1;",
          {2, 64},
          kLaunchFailed,
          "race between blocks"},
         {"cvt.u64.u32 %d1, %r1; add.u64 %d1, %d0, %d1; st.u8 [%d1], 1;", {8, 1}, 0},
         {"st.u32 [%d0], 7;", {1, 32}, 0},
         {"st.u32 [%d0], %r0;", {1, 32}, kLaunchFailed, "writes another value"},
         {"red.add.u32 [%d0], 1;", {3, 64}, 0},
         {"red.cta.add.u32 [%d0], 1;", {3, 64}, kLaunchFailed, "race between blocks"},
         {"red.add.u32 [%d0], 1; @%p0 ld.u32 %r5, [%d0];", {1, 2}, kLaunchFailed, "race"},
         {"@%p0 st.u32 [%d0+4], 1; @%p0 st.release.cta.u32 [%d0], 1;"
          "spin: ld.acquire.cta.u32 %r5, [%d0]; setp.eq.u32 %p1, %r5, 0; @%p1 bra spin;"
          "ld.u32 %r5, [%d0+4];",
          {1, 64},
          0},
         {"@%p0 st.u32 [%d0+4], 1; @%p0 st.volatile.u32 [%d0], 1;"
          "spin: ld.volatile.u32 %r5, [%d0]; setp.eq.u32 %p1, %r5, 0; @%p1 bra spin;"
          "ld.u32 %r5, [%d0+4];",
          {1, 64},
          kLaunchFailed,
          "race"},
         {"st.global.u32 [%d0], 1; ld.global.nc.u32 %r5, [%d0];", {}, kLaunchFailed, ".nc load"},
         {"cp.async.ca.shared.global [s], [%d0], 4; st.shared.u32 [s], 0; cp.async.wait_all;",
          {},
          kLaunchFailed,
          "while this copy"}});
}

TEST_CASE("divergent barriers and collectives") {
  check({{"@%p0 bar.sync 0;", {1, 32}, kLaunchFailed, "divergent barrier: the thread exited"},
         {"setp.lt.u32 %p1, %r0, 32; @%p1 bar.sync 0;", {1, 64}, 0},
         {"setp.lt.u32 %p1, %r0, 32; @%p1 bar.sync 0;\n@!%p1 bar.sync 0;",
          {1, 64},
          kLaunchFailed,
          "other threads wait at the one on line 5"},
         {"@%p0 barrier.sync 0; @!%p0 barrier.sync 0;", {1, 64}, 0},
         {"@%p0 barrier.sync 0; @!%p0 barrier.sync 1;", {1, 64}, kLaunchFailed, "divergent"},
         {"@%p0 shfl.sync.idx.b32 %r5, %r0, 0, 31, -1; bar.sync 0;",
          {1, 32},
          kLaunchFailed,
          "divergent warp"},
         {"@%p0 exit; shfl.sync.idx.b32 %r5, %r0, 1, 31, -1;", {1, 32}, 0},
         {"vote.sync.any.pred %p1, %p0, 1;", {1, 2}, kIllegalInstruction, "its own member mask"}});
}

TEST_CASE("traps and bad jumps") {
  check({{"trap;", {}, kLaunchFailed, "trap"},
         {"table: .branchtargets a, b; brx.idx %r0, table; a: trap; b: ret;",
          {1, 3},
          kIllegalInstruction,
          "branch index 2"}});
}

TEST_CASE("resident blocks take turns, and only those") {
  // Each block counts itself, and waits for all.
  const std::string meeting =
      "red.add.u32 [%d0], 1; mov.u32 %r4, %nctaid.x;"
      "spin: ld.relaxed.gpu.u32 %r5, [%d0]; setp.lt.u32 %p1, %r5, %r4; @%p1 bra spin;";
  check({{meeting.c_str(), {8, 1}, 0}});
  Device device(0, {{"RESIDENT_BLOCKS", "2"}});
  device.load(kernel_with(meeting));
  CHECK(device.run("k", {3, 1}, device.zeros(4)) == kLaunchTimeout);
  device.check_said({"deadlock"});
}

TEST_CASE("a turn of another block orders nothing, and disturbs nothing") {
  // Both blocks are running by the time that either has passed `meet`.
  const auto meet = [](const char* before, const char* arrival, const char* after) {
    return std::string("setp.eq.u32 %p2, %r1, 0;") + before + arrival +
           "spin: ld.acquire.gpu.u32 %r5, [%d0]; setp.lt.u32 %p1, %r5, 4; @%p1 bra spin;" + after;
  };
  const char *relaxed = "red.add.u32 [%d0], 1;", *release = "red.release.gpu.add.u32 [%d0], 1;";
  const char *write = "@%p2 st.u32 [%d0+4], 1;", *read = "bar.sync 0; @!%p2 ld.u32 %r5, [%d0+4];";
  check({{meet(write, release, read).c_str(), {2, 2}, 0},
         {meet(write, relaxed, read).c_str(), {2, 2}, kLaunchFailed, "race between blocks"},
         {meet("", relaxed, "st.u32 [%d0+4], 1;").c_str(), {2, 2}, kLaunchFailed, "between blocks"},
         {meet(write, relaxed, "bar.sync 0; @%p2 ld.u32 %r5, [%d0+4];").c_str(), {2, 2}, 0},
         {meet("st.shared.u32 [%r2], %r1;", relaxed,
               "bar.sync 0; ld.shared.u32 %r5, [%r3]; setp.ne.u32 %p1, %r5, %r1; @%p1 trap;")
              .c_str(),
          {2, 2},
          0},
         {meet("st.shared.u32 [%r2], %r1;", relaxed, "ld.shared.u32 %r5, [%r3];").c_str(),
          {2, 2},
          kLaunchFailed,
          "race within a warp"}});
}

TEST_CASE_FIXTURE(Device, "waiting for what never comes is a hang, and the context stays failed") {
  load(kernel_with("spin: ld.volatile.u32 %r2, [%d0]; setp.eq.u32 %p0, %r2, 0; @%p0 bra spin;"));
  CHECK(run("k", {}, zeros(4)) == kLaunchTimeout);
  DevicePointer pointer = 0;
  CHECK(cuMemAlloc_v2(&pointer, 4) == kLaunchTimeout);
}

TEST_CASE_FIXTURE(Device, "freed memory cannot be used") {
  load(kernel_with("st.u32 [%d0], 0;"));
  const DevicePointer data = allocate(4);
  REQUIRE(cuMemFree_v2(data) == 0);
  CHECK(cuMemFree_v2(data) == kInvalidValue);
  allocate(4);
  CHECK(run("k", {}, data) == kIllegalAddress);
}

TEST_CASE_FIXTURE(Device, "an output that is not wholly written cannot be copied out") {
  load(kernel_with("st.u32 [%d0], 0;"));
  const DevicePointer data = allocate(8);
  REQUIRE(run("k", {}, data) == 0);
  int values[3];
  CHECK(cuMemcpyDtoH_v2(values, data, 12) == kInvalidValue);
  CHECK(cuMemcpyDtoH_v2(values, data, 8) == kLaunchFailed);
  check_said({"offset 4 of allocation 1", "uninitialised"});
}

TEST_CASE("fresh memory is poison that depends on the seed") {
  const auto fresh = [](int seed) {
    const Device device(seed, {{"ALLOW_UNINITIALIZED", "1"}});
    return device.download<uint32_t>(device.allocate(8), 2);
  };
  CHECK((fresh(1)[0] & 0x7FFFFFFF) > 0x7F800000);
  CHECK(fresh(1) == fresh(1));
  CHECK(fresh(1) != fresh(2));
}

}  // namespace
}  // namespace cudasim
