#include <bit>
#include <tuple>

#include "device.h"
#include "tensor/float16.h"

namespace cudasim {
namespace {

#ifdef CUDASIM_CUTLASS
constexpr bool kNoCutlass = false;
#else
constexpr bool kNoCutlass = true;
#endif

uint16_t half_bits(float value, bool bf16) {
  return bf16 ? detc::f32_to_bf16(value) : detc::f32_to_f16(value);
}

/// Small whole numbers, whose products sum exactly in any order.
struct Matrix {
  Matrix(int row_count, int column_count, unsigned seed)
      : rows(row_count), columns(column_count), values(rows * columns) {
    for (float& value : values) {
      seed = seed * 1664525 + 1013904223;
      value = static_cast<float>(static_cast<int>(seed >> 24) - 128);
    }
  }

  std::vector<uint16_t> bits(bool bf16, bool column_major) const {
    std::vector<uint16_t> halves(values.size());
    for (int i = 0; i < rows * columns; ++i) {
      halves[column_major ? i % columns * rows + i / columns : i] = half_bits(values[i], bf16);
    }
    return halves;
  }

  int rows, columns;
  std::vector<float> values;
};

/// Launches 2×2 blocks of a GEMM in cutlass_gemm.cu, and gives its result.
DevicePointer launch_gemm(const Device& device, const char* name, DevicePointer a, DevicePointer b,
                          int m, int n, int k) {
  DevicePointer c = device.allocate(size_t{4} * m * n);
  void* parameters[] = {&c, &a, &b, &m, &n, &k};
  REQUIRE(cuLaunchKernel(device.function(name), 2, 2, 1, 128, 1, 1, 0, nullptr, parameters,
                         nullptr) == 0);
  return c;
}

TEST_CASE("CUTLASS's GEMMs find their fragments where they expect" * doctest::skip(kNoCutlass)) {
  constexpr int kM = 104, kN = 72, kK = 168;
  const Matrix a(kM, kK, 1), b(kK, kN, 2);
  std::vector<float> expected(kM * kN);
  for (int i = 0; i < kM * kN; ++i) {
    for (int k = 0; k < kK; ++k) {
      expected[i] += a.values[i / kN * kK + k] * b.values[k * kN + i % kN];
    }
  }
  struct Gemm {
    const char* name;
    bool bf16, a_column_major, b_column_major;
  };
  for (const char* capability : {"80", "90"}) {
    Device device(0, {{"COMPUTE_CAPABILITY", capability}});
    device.load(compiled("cutlass_gemm"));
    for (const Gemm& gemm : {Gemm{"f16_rows_by_columns", false, false, true},
                             Gemm{"bf16_columns_by_rows", true, true, false},
                             Gemm{"f16_rows_by_rows_k8", false, false, false}}) {
      INFO(std::string(gemm.name));
      const DevicePointer left = device.upload(a.bits(gemm.bf16, gemm.a_column_major));
      const DevicePointer right = device.upload(b.bits(gemm.bf16, gemm.b_column_major));
      const DevicePointer c = launch_gemm(device, gemm.name, left, right, kM, kN, kK);
      CHECK(device.download<float>(c, kM * kN) == expected);
    }
  }
}

TEST_CASE("CUTLASS's GEMMs of bytes find theirs" * doctest::skip(kNoCutlass)) {
  constexpr int kM = 104, kN = 72, kK = 336;
  const Matrix a(kM, kK, 1), columns(kN, kK, 2);
  const std::vector<int8_t> left(a.values.begin(), a.values.end());
  const std::vector<int8_t> right(columns.values.begin(), columns.values.end());
  Device device;
  device.load(compiled("cutlass_gemm"));
  for (const auto& [name, a_mask, b_mask] :
       {std::tuple("u8_by_s8", 255, -1), {"s8_by_u8_k16", -1, 255}}) {
    INFO(std::string(name));
    std::vector<int> expected(kM * kN);
    for (int i = 0; i < kM * kN; ++i) {
      for (int k = 0; k < kK; ++k) {
        expected[i] += (left[i / kN * kK + k] & a_mask) * (right[i % kN * kK + k] & b_mask);
      }
    }
    const DevicePointer c =
        launch_gemm(device, name, device.upload(left), device.upload(right), kM, kN, kK);
    CHECK(device.download<int>(c, kM * kN) == expected);
  }
}

TEST_CASE("sums of bytes wrap, unless they are told to saturate") {
  const auto sum = [](const std::string& types, int64_t c) {
    Device device;
    device.load(kernel_with("mov.b32 %r2, 0xFFFFFFFF; mov.b32 %r6, " + std::to_string(c) +
                            "; mma.sync.aligned.m16n8k32.row.col" + types +
                            " {%r6, %r7, %r8, %r9}, {%r2, %r2, %r2, %r2}, {%r2, %r2},"
                            "{%r6, %r6, %r6, %r6}; st.u32 [%d0], %r9;"));
    const DevicePointer memory = device.allocate(4);
    REQUIRE_MESSAGE(device.run("k", {1, 32}, memory) == 0, device.messages());
    return device.download<int>(memory, 1)[0];
  };
  CHECK(sum(".s32.s8.s8.s32", 5) == 5 + 32);
  CHECK(sum(".s32.u8.s8.s32", 5) == 5 - 32 * 255);
  CHECK(sum(".s32.u8.u8.s32", 5) == 5 + 32 * 255 * 255);
  CHECK(sum(".s32.s8.s8.s32", INT32_MAX) == INT32_MIN + 31);
  CHECK(sum(".satfinite.s32.s8.s8.s32", INT32_MAX) == INT32_MAX);
  CHECK(sum(".satfinite.s32.s8.u8.s32", INT32_MIN + 9) == INT32_MIN);
}

TEST_CASE("other kinds of mma are refused") {
  for (const char* kind : {"m16n8k32.row.col.f32.f16.f16.f32", "m16n8k8.row.col.s32.s8.s8.s32",
                           "m16n8k32.row.col.f32.s8.s8.f32", "m16n8k32.row.col.s32.s8.s8.f32",
                           "m16n8k16.row.col.satfinite.f32.f16.f16.f32"}) {
    Device device;
    CHECK_MESSAGE(
        device.try_load(kernel_with(std::string("mma.sync.aligned.") + kind +
                                    " {%r6, %r7, %r8, %r9}, {%r2, %r2, %r2, %r2}, {%r2, %r2},"
                                    "{%r6, %r6, %r6, %r6};")) == kInvalidPtx,
        kind);
  }
}

struct Product {
  int k;
  float a, b;
};

/// The bits of c plus the products, from the first element of one `mma` on bf16.
uint32_t accumulate(const char* capability, float c, std::initializer_list<Product> products) {
  // Lane l loads the words l and l + 4 of each operand, so lanes 0 to 3 hold row and column 0.
  std::vector<uint16_t> data(128);
  for (const auto& [k, a, b] : products) {
    data[k] = half_bits(a, true);
    data[16 + k] = half_bits(b, true);
  }
  Device device(0, {{"COMPUTE_CAPABILITY", capability}});
  device.load(kernel_with(
      "mad.wide.u32 %d1, %r0, 4, %d0; ld.u32 %r2, [%d1]; ld.u32 %r3, [%d1+16];"
      "ld.u32 %r4, [%d1+32]; ld.u32 %r5, [%d1+48]; mov.b32 %r6, " +
      std::to_string(std::bit_cast<uint32_t>(c)) +
      "; mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r6, %r7, %r8, %r9},"
      "{%r2, %r2, %r3, %r3}, {%r4, %r5}, {%r6, %r6, %r6, %r6}; st.u32 [%d1+256], %r6;"));
  data.resize(256);
  const DevicePointer memory = device.upload(data);
  REQUIRE_MESSAGE(device.run("k", {1, 32}, memory) == 0, device.messages());
  return device.download<uint32_t>(memory + 256, 1)[0];
}

TEST_CASE("the device, not the PTX target, decides how tensor cores add") {
  const auto check = [](float c, std::initializer_list<Product> products, uint32_t ampere,
                        uint32_t hopper) {
    for (const char* device : {"80", "89"}) CHECK(accumulate(device, c, products) == ampere);
    for (const char* device : {"90", "100"}) CHECK(accumulate(device, c, products) == hopper);
  };
  const float infinity = std::bit_cast<float>(0x7F800000);
  // A term keeps 24 or 25 fraction bits, and its magnitude is what is truncated.
  check(1, {{0, -0x1p-25F, 1}}, 0x3F800000, 0x3F7FFFFF);
  check(1, {{0, -0x1p-26F, 1}}, 0x3F800000, 0x3F800000);
  // Each block of 8 or 16 rounds toward zero.
  check(1, {{0, 0x1p-24F, 1}, {7, 0x1p-24F, 1}}, 0x3F800001, 0x3F800001);
  check(1, {{0, 0x1p-24F, 1}, {8, 0x1p-24F, 1}}, 0x3F800000, 0x3F800001);
  // 1.5 · 1.5 has the exponent 0.
  check(-0x1p-24F, {{0, 1.5, 1.5}}, 0x400FFFFF, 0x400FFFFF);
  check(-0.0F, {{0, -0.0F, 1}}, 0, 0);
  check(0, {{0, -0x1p-80F, 0x1p-80F}}, 0, 0);
  check(0, {{0, -0x1p-70F, 0x1p-79F}}, 0x80000001, 0x80000001);
  // Alignment stops at the least exponent.
  check(0, {{0, 0x1p-70F, 0x1p-79F}, {1, -0x1p-79F, 0x1p-79F}}, 1, 0);
  // A first block that overflows stays infinite.
  check(0, {{0, 0x1p64F, 0x1p64F}, {8, -0x1p64F, 0x1p64F}}, 0x7F800000, 0);
  check(1, {{3, infinity, -1}}, 0xFF800000, 0xFF800000);
  check(1, {{3, infinity, 0}}, 0x7FFFFFFF, 0x7FFFFFFF);
  check(-infinity, {{9, infinity, 1}}, 0x7FFFFFFF, 0x7FFFFFFF);
}

/// Each lane fills 16 bytes, `stride` apart, with its number times 8 plus each half's own, and has
/// their address in %r2.
std::string with_rows(int stride, const std::string& body) {
  return kernel_with("mov.u32 %r2, s; mad.lo.u32 %r2, %r0, " + std::to_string(stride) +
                         ", %r2; mad.lo.u32 %r4, %r0, 0x80008, 0x10000; add.u32 %r5, %r4, 0x20002;"
                         "add.u32 %r6, %r5, 0x20002; add.u32 %r7, %r6, 0x20002;"
                         "st.shared.v4.u32 [%r2], {%r4, %r5, %r6, %r7};" +
                         body,
                     ".shared .align 16 .b8 s[4096];");
}

TEST_CASE("ldmatrix in every form") {
  for (const int count : {1, 2, 4}) {
    for (const bool transposed : {false, true}) {
      const std::string registers = std::string("%r4, %r5, %r6, %r7").substr(0, 5 * count - 2);
      Device device;
      device.load(with_rows(
          16, "bar.warp.sync -1; ldmatrix.sync.aligned.m8n8.x" + std::to_string(count) +
                  (transposed ? ".trans" : "") + ".shared.b16 {" + registers +
                  "}, [%r2]; mad.wide.u32 %d1, %r0, 16, %d0; st.v4.u32 [%d1], {%r4,%r5,%r6,%r7};"));
      const DevicePointer out = device.allocate(512);
      REQUIRE_MESSAGE(device.run("k", {1, 32}, out) == 0, device.messages());
      const std::vector<uint16_t> halves = device.download<uint16_t>(out, 256);
      for (int i = 0; i < 256; ++i) {
        const int lane = i / 8, matrix = i % 8 / 2, row = lane / 4, column = lane % 4 * 2 + i % 2;
        if (matrix >= count) continue;
        CHECK(halves[i] == 64 * matrix + (transposed ? 8 * column + row : 8 * row + column));
      }
    }
  }
}

TEST_CASE("ldmatrix's faults") {
  const std::string load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, ";
  const auto check = [](const std::string& body, int result, const char* message) {
    Device device;
    device.load(with_rows(16, body));
    CHECK(device.run("k", {1, 32}, device.allocate(4)) == result);
    device.check_said({message});
  };
  // Other lanes receive the row that a lane wrote and addresses.
  check(load + "[%r2];", kLaunchFailed, "race within a warp");
  check("bar.warp.sync -1;" + load + "[%r2]; st.shared.u32 [%r2], 0;", kLaunchFailed, "race");
  check("bar.warp.sync -1;" + load + "[%r2+8];", kMisaligned, "misaligned");
  check("bar.warp.sync -1;" + load + "[%r2+512];", kLaunchFailed, "uninitialised");
  check("setp.eq.u32 %p0, %r0, 31; @%p0 exit;" + load + "[%r2];", kLaunchFailed, "all 32 lanes");
}

TEST_CASE("ldmatrix's bank conflicts are those within each matrix") {
  for (const auto& [stride, conflicts] : {std::pair(16, "0"), {48, "0"}, {32, "4"}, {128, "28"}}) {
    const std::string path = "matrix_counters.json";
    {
      Device device(0, {{"COUNTERS", path}});
      device.load(with_rows(
          stride,
          "bar.warp.sync -1; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4,%r5,%r6,%r7}, [%r2];"));
      REQUIRE(device.run("k", {1, 32}, device.allocate(4)) == 0);
    }
    CHECK(read_file(path).find(std::string("\"shared_read_conflicts\": ") + conflicts + ",") !=
          std::string::npos);
    std::remove(path.c_str());
  }
}

}  // namespace
}  // namespace cudasim
