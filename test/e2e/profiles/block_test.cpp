#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <vector>

#include "frontend/interpreter/tensor_core.h"
#include "frontend/ir/scalar.h"
#include "runtime/verify/ptx_audit.h"

namespace detc::test {
namespace {

using enum Profile;
using enum DType;
using Products = std::vector<std::pair<double, double>>;

uint32_t f32(double number) { return bits_of(number, F32); }

uint32_t sum(Profile profile, const Products& products, double c = 0, DType dtype = BF16) {
  std::vector<uint16_t> a, b;
  for (const auto& [left, right] : products) {
    a.push_back(bits_of(left, dtype));
    b.push_back(bits_of(right, dtype));
  }
  return interpreter::tensor_core_sum(profile, dtype, a, b, f32(c));
}

TEST_CASE("each term is truncated toward zero before the terms are added") {
  CHECK(sum(Sm80, Products(8, {0x1p-24, 1}), 1) == f32(1 + 0x1p-21));
  CHECK(sum(Sm80, Products(8, {0x1p-25, 1}), 1) == f32(1));
  CHECK(sum(Sm90, Products(8, {0x1p-25, 1}), 1) == f32(1 + 0x1p-22));
  CHECK(sum(Sm90, Products(16, {-0x1.FEp-26, 1}), 1) == f32(1));
}

TEST_CASE("a sum is rounded toward zero") {
  CHECK(sum(Sm90, {{0x1.8p-24, 1}}, 1) == f32(1));
  CHECK(sum(Sm90, {{0x1p-25, 1}}, -1) == f32(-1 + 0x1p-24));
}

TEST_CASE("products and subnormals are not normalised") {
  CHECK(sum(Sm80, {{1.5, 1.5}, {-1.5, 1.5}, {0x1p-24, 1}}) == f32(0x1p-24));
  CHECK(sum(Sm80, {{2.25, 1}, {-2.25, 1}, {0x1p-24, 1}}) == 0);
  // The first product is 2^-10, and its exponent is 0.
  CHECK(sum(Sm80, {{0x1p-24, 0x1p14}}, 0x1p-25, F16) == f32(0x1p-10));
  CHECK(sum(Sm80, {{0, 0x1p14}}, 0x1p-25, F16) == f32(0x1p-25));
}

TEST_CASE("a block is 8 products on sm80, and 16 on sm90") {
  Products products(9, {0, 0});
  products[0] = {1, 1};
  products[1] = {-1, 1};
  products[8] = {0x1p-30, 1};
  CHECK(sum(Sm80, products) == f32(0x1p-30));
  CHECK(sum(Sm90, products) == 0);
}

TEST_CASE("a block's sum may pass 31 bits") {
  constexpr double kMost = 2 - 0x1p-7;
  CHECK(sum(Sm90, Products(16, {kMost, kMost}), 1.5) == f32(16 * kMost * kMost + 1.5));
}

TEST_CASE("a block's exponent has a floor") {
  const auto with = [](Profile profile, double tiny) {
    return sum(profile, {{0x1p-70, 0x1p-70}, {-tiny, 0x1p-100}});
  };
  CHECK(with(Sm80, 0x1p-56) == f32(0x1p-140 - 0x1p-149));
  CHECK(with(Sm80, 0x1p-57) == f32(0x1p-140));
  CHECK(with(Sm90, 0x1p-58) == f32(0x1p-140 - 0x1p-149));
  CHECK(with(Sm90, 0x1p-59) == f32(0x1p-140));
}

TEST_CASE("special values in a block") {
  for (const Profile profile : {Sm80, Sm90}) {
    CHECK(sum(profile, {{INFINITY, 0}}) == canonical_nan(F32));
    CHECK(sum(profile, {{NAN, 0}}) == canonical_nan(F32));
    CHECK(sum(profile, {{INFINITY, 1}}, -INFINITY) == canonical_nan(F32));
    CHECK(sum(profile, {{INFINITY, -1}, {0x1p127, 0x1p127}}) == f32(-INFINITY));
    CHECK(sum(profile, {{0x1p64, -0x1p64}}) == f32(-INFINITY));
    CHECK(sum(profile, {{0x1p127, 0x1p127}, {-0x1p127, 0x1p127}}, 1) == 0);
    CHECK(sum(profile, {{-0.0, 1}}, -0.0) == 0);
    CHECK(sum(profile, {{-0x1p-75, 0x1p-75}}) == 0);
  }
}

TEST_CASE("a block of zeros leaves every accumulator alone") {
  std::mt19937 random(1);
  const std::vector<uint16_t> zeros(16);
  for (uint32_t high = 0; high < 512; ++high) {
    const uint32_t bits = high << 23 | (high % 256 == 255 ? 0 : random() >> 9 | 1);
    for (const Profile profile : {Sm80, Sm90}) {
      CHECK(interpreter::tensor_core_sum(profile, BF16, zeros, zeros, bits) == bits);
    }
  }
}

TEST_CASE("the audit allows tensor cores in any profile where their sums are exact") {
  const auto findings = [](const char* kind) {
    return audit_ptx(std::string(kind) + " {%r1}, {%r2};").findings.size();
  };
  CHECK(findings("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32") == 0);
  CHECK(findings("mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32") == 0);
  CHECK(findings("dp4a.s32.u32") == 0);
  for (const char* kind : {"mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32",
                           "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32.satfinite",
                           "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32",
                           "mma.sp.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"}) {
    CHECK_MESSAGE(findings(kind) == 1, kind);
  }
}

TEST_CASE("the audit allows tensor cores only as a profile defines them") {
  for (const char* line : {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r1}, {%r2};",
                           "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r1}, {%r2};"}) {
    CHECK(audit_ptx(line).findings.size() == 1);
    CHECK(audit_ptx(line, Sm80).findings.empty());
  }
  for (const char* line : {"mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r1}, {%r2};",
                           "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%r1}, {%r2};",
                           "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r1}, {%r2};",
                           "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {%r1}, {%r2};",
                           "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r1}, %rd1;"}) {
    CHECK_MESSAGE(audit_ptx(line, Sm90).findings.size() == 1, line);
  }
}

}  // namespace
}  // namespace detc::test
