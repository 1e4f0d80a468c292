#include <bit>
#include <cfenv>
#include <cmath>
#include <set>

#include "device.h"

// Single instructions at their edges, with answers from the PTX ISA.
namespace cudasim {
namespace {

struct Case {
  const char* code;  ///< Leaves its result in %d9, %r9, %h9 or %p9, whichever it names last.
  uint64_t expected;
};

uint64_t result_of(Device& device, const std::string& code) {
  const char kind = code[code.rfind("9,") - 1];
  const char* widen = kind == 'r'   ? "cvt.u64.u32 %d9, %r9;"
                      : kind == 'h' ? "cvt.u64.u16 %d9, %h9;"
                      : kind == 'p' ? "selp.b64 %d9, 1, 0, %p9;"
                                    : "";
  device.load(kernel_with(code + ";" + widen + "st.global.b64 [%d0], %d9;"));
  const DevicePointer out = device.allocate(8);
  REQUIRE_MESSAGE(device.run("k", {}, out) == 0, device.messages());
  return device.download<uint64_t>(out, 1)[0];
}

void check(std::initializer_list<Case> cases) {
  Device device;
  for (const Case& one : cases) {
    CHECK_MESSAGE(result_of(device, one.code) == one.expected, std::string(one.code));
  }
}

TEST_CASE("integer instructions") {
  check({{"add.s16 %h9, 32767, 2", 0x8001},
         {"mul.lo.u16 %h9, 65535, 65535", 1},
         {"mul.hi.s32 %r9, -2, 3", 0xFFFFFFFF},
         {"mul.hi.u64 %d9, -1, -1", ~uint64_t{1}},
         {"mul.wide.s16 %r9, -2, 3", 0xFFFFFFFA},
         {"mad.wide.u32 %d9, -1, 2, 3", 0x200000001},
         {"div.s32 %r9, -7, 2", 0xFFFFFFFD},
         {"rem.s64 %d9, 0x8000000000000000, -1", 0},
         {"abs.s16 %h9, -5", 5},
         {"min.u16 %h9, -1, 3", 3},
         {"max.s64 %d9, -1, 3", 3},
         {"shl.b32 %r9, 1, 32", 0},
         {"shr.s16 %h9, -32768, 40", 0xFFFF},
         {"shr.u64 %d9, -1, 64", 0},
         {"shf.l.wrap.b32 %r9, 0x80000000, 1, 33", 3},
         {"shf.r.clamp.b32 %r9, 5, 6, 40", 6},
         {"bfe.s32 %r9, 0x0F80, 4, 8", 0xFFFFFFF8},
         {"bfe.u32 %r9, 0xF0000000, 28, 8", 15},
         {"bfi.b32 %r9, 0xAB, 0x11111111, 8, 4", 0x11111B11},
         {"bfind.s32 %r9, -9", 3},
         {"clz.b32 %r9, 0", 32},
         {"popc.b64 %r9, -1", 64},
         {"brev.b32 %r9, 6", 0x60000000},
         {"prmt.b32 %r9, 0x44332281, 0x88776655, 0x8740", 0xFF885581},
         {"lop3.b32 %r9, 0xF0, 0xCC, 0xAA, 0x96", 0x96},
         {"bmsk.clamp.b32 %r9, 4, 40", 0xFFFFFFF0},
         {"szext.wrap.s32 %r9, 0x1C, 4", 0xFFFFFFFC},
         {"dp4a.s32.u32 %r9, 0x02FF, 0x03FF, 300", 51},
         {"add.cc.u32 %r2, -1, 1; addc.u32 %r9, 4, 0", 5},
         {"sub.cc.u64 %d2, 0, 1; subc.u64 %d9, 4, 0", 3},
         {"setp.lo.u32 %p9, 1, -1", 1},
         {"setp.eq.s32 %p1, 0, 0; setp.gt.and.s32 %p2|%p3, 1, 2, %p1; mov.pred %p9, %p3", 1},
         {"mov.b32 {_, %h1}, 0x12345678; mov.b32 %r9, {%h1, %h1}", 0x12341234},
         {"cvt.s64.s8 %d9, 0x180", ~uint64_t{127}},
         {"cvt.u32.s8 %r9, 0xFF", 0xFFFFFFFF},
         {"cvt.sat.u8.s32 %h9, 300", 255}});
}

TEST_CASE("float instructions, and NVIDIA's NaNs") {
  check({{"add.rn.f32 %r9, 0f7FC00000, 0f3F800000", 0x7FFFFFFF},
         {"neg.f32 %r9, 0f7FC00000", 0x7FFFFFFF},
         {"sqrt.rn.f32 %r9, -1.0", 0x7FFFFFFF},
         {"div.rn.f32 %r9, 0.0, 0.0", 0x7FFFFFFF},
         {"fma.rn.f32 %r9, 0f7F800000, 0.0, 1.0", 0x7FFFFFFF},
         {"abs.f32 %r9, 0fFFC00000", 0x7FFFFFFF},
         {"sqrt.rn.f64 %d9, -1.0", 0xFFF8000000000000},
         {"mul.rn.f64 %d9, 0d7FF0000000000123, 2.0", 0x7FF8000000000123},
         {"add.rn.f16 %h9, 0x7C00, 0xFC00", 0x7FFF},
         {"cvt.rn.bf16.f32 %h9, 0f7FC00000", 0x7FFF},
         {"cvt.f32.f16 %r9, 0x7E00", 0x7FFFFFFF},
         {"max.f32 %r9, 0f7FC00000, 1.0", 0x3F800000},
         {"max.NaN.f32 %r9, 0f7FC00000, 1.0", 0x7FFFFFFF},
         {"min.f32 %r9, 0f00000000, 0f80000000", 0x80000000},
         {"mul.rn.f32 %r9, 0f00000002, 0.5", 1},
         {"mul.rn.ftz.f32 %r9, 0f80800000, 0.5", 0x80000000},
         {"add.rp.f32 %r9, 1.0, 0f00000001", 0x3F800001},
         {"sub.rm.f32 %r9, 1.0, 1.0", 0x80000000},
         {"div.rp.f64 %d9, 1.0, 3.0", 0x3FD5555555555556},
         {"add.rn.sat.f32 %r9, 1.0, 1.0", 0x3F800000},
         // 1.5 (1 + 2^-7) is a tie, which only the tiny addend breaks.
         {"fma.rn.bf16 %h9, 0x3FC0, 0x3F81, 0x8001", 0x3FC1},
         {"mul.rn.f16x2 %r9, 0x40003C00, 0x42004400", 0x46004400},
         {"copysign.f32 %r9, -1.0, 2.0", 0xC0000000},
         {"setp.ne.f32 %p9, 0f7FC00000, 1.0", 0},
         {"setp.geu.f64 %p9, 0d7FF8000000000000, 1.0", 1},
         {"setp.lt.f16 %p9, 0xBC00, 0x0001", 1},
         {"testp.subnormal.f32 %p9, 0f00000001", 1},
         {"cvt.rn.f16.f32 %h9, 65520.0", 0x7C00},
         {"cvt.rz.f16.f32 %h9, 70000.0", 0x7BFF},
         {"cvt.rn.f16.f32 %h9, 0f33000000", 0},
         {"cvt.rn.f16.f32 %h9, 0f33000001", 1},
         {"cvt.f32.f16 %r9, 0x8001", 0xB3800000},
         {"cvt.rn.bf16x2.f32 %r9, 1.0, 2.0", 0x3F804000},
         {"cvt.rn.f32.u64 %r9, 0x8000008000000001", 0x5F000001},
         {"cvt.rni.f32.f32 %r9, 2.5", 0x40000000},
         {"cvt.rmi.s32.f32 %r9, -0.5", 0xFFFFFFFF},
         {"cvt.rzi.u16.f32 %h9, 70000.0", 0xFFFF},
         {"cvt.rzi.u64.f32 %d9, 0f7F800000", UINT64_MAX},
         {"cvt.rzi.s32.f32 %r9, 0f7FC00000", 0},
         {"cvt.rzi.s32.f64 %r9, 0d7FF8000000000000", 0x80000000},
         {"cvt.rzi.s64.f32 %d9, 0f7FC00000", uint64_t{1} << 63}});
}

TEST_CASE("narrowing rounds as the host does, in every mode") {
  std::vector<double> values(1024);
  uint64_t bits = 1;
  for (size_t i = 0; i < values.size(); ++i) {
    bits = bits * 6364136223846793005 + 1442695040888963407;
    const int64_t digits = static_cast<int64_t>(bits) >> (i % 2 == 0 ? 38 : 11);
    values[i] = std::ldexp(static_cast<double>(digits), static_cast<int>(i % 320) - 200);
  }
  for (const auto& [name, mode] : {std::pair{"rn", FE_TONEAREST},
                                   {"rz", FE_TOWARDZERO},
                                   {"rm", FE_DOWNWARD},
                                   {"rp", FE_UPWARD}}) {
    Device device;
    device.load(kernel_with(std::string("mad.wide.u32 %d1, %r0, 8, %d0; ld.f64 %d2, [%d1]; cvt.") +
                            name + ".f32.f64 %r2, %d2; cvt.f64.f32 %d2, %r2; st.f64 [%d1], %d2;"));
    const DevicePointer data = device.upload(values);
    std::vector<double> expected;
    expected.reserve(values.size());
    std::fesetround(mode);  // The device must ignore this.
    for (const volatile double value : values) expected.push_back(static_cast<float>(value));
    const int result = device.run("k", {1, 1024}, data);
    std::fesetround(FE_TONEAREST);
    REQUIRE(result == 0);
    CHECK(device.download<double>(data, 1024) == expected);
  }
}

std::set<uint64_t> results_over_seeds(const std::string& code) {
  std::set<uint64_t> results;
  for (int seed = 0; seed < 12; ++seed) {
    Device device(seed);
    results.insert(result_of(device, code));
  }
  return results;
}

TEST_CASE("the seed decides what ptxas and the hardware may") {
  // (1 + 2^-23)(1 - 2^-23) rounds to 1.
  const std::string factors = ".f32 %r2, 0f3F800001, 0f3F7FFFFE;";
  CHECK(results_over_seeds("mul" + factors + "sub.f32 %r9, 1.0, %r2") ==
        std::set<uint64_t>{0, std::bit_cast<uint32_t>(0x1p-46F)});
  CHECK(results_over_seeds("mul.rn" + factors + "sub.f32 %r9, 1.0, %r2") == std::set<uint64_t>{0});
  CHECK(results_over_seeds("mul" + factors + "sub.rn.f32 %r9, 1.0, %r2") == std::set<uint64_t>{0});
  CHECK(results_over_seeds("rcp.approx.f32 %r9, 3.0") ==
        std::set<uint64_t>{0x3EAAAAAA, 0x3EAAAAAB});
}

TEST_CASE("lanes meet again after a branch, even one to a block at the end") {
  Device device;
  device.load(kernel_with(R"(
    setp.lt.u32 %p0, %r0, 5; @%p0 bra cold;
    join: activemask.b32 %r2; st.global.b32 [%d0], %r2; ret;
    cold: sub.u32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra cold; bra join;)"));
  const DevicePointer out = device.allocate(4);
  REQUIRE(device.run("k", {1, 32}, out) == 0);
  CHECK(device.download(out, 1)[0] == -1);
}

TEST_CASE("PTX that is unknown or malformed is refused, with its line") {
  const std::pair<const char*, const char*> cases[] = {
      {"frobnicate.b32 %r2, %r0;", "line 5: frobnicate.b32: unknown instruction"},
      {"add.wild.s32 %r2, %r0, 1;", "unknown modifier .wild"},
      {"add.s32 %r2, %r0;", "too few operands"},
      {"add.s32 %r2, %r10, 1;", "unknown name '%r10'"},
      {"add.s64 %d2, %r0, 1;", "%r0 has 32 bits"},
      {"div.f32 %r2, %r0, %r0;", "needs a rounding modifier"},
      {"add.rn.bf16 %h0, %h1, %h1;", "needs .target sm_90"},
      {"bra nowhere;", "unknown label 'nowhere'"},
      {"call.uni missing, ();", "does not define the function"},
      {"ld.u32 %r2, [%d0;", "line 5: expected ']', found ';'"},
      {"{", "found 'the end'"}};
  for (const auto& [code, message] : cases) {
    Device device;
    CHECK(device.try_load(kernel_with(code)) == kInvalidPtx);
    device.check_said({message});
  }
}

}  // namespace
}  // namespace cudasim
