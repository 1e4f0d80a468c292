#include <algorithm>
#include <numeric>

#include "device.h"
#include "scramble.h"

// PTX that the project did not write, against answers from the host.
namespace cudasim {
namespace {

TEST_SUITE_BEGIN("nvcc" * doctest::skip(kNoNvcc));

/// Whole numbers from -500 to 499, whose sums are exact in any order.
template <class T>
std::vector<T> numbers(size_t count, unsigned seed = 1) {
  std::vector<T> values(count);
  for (T& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<T>(static_cast<int>((seed >> 8) % 1000) - 500);
  }
  return values;
}

template <class T>
void check_sums(Device& device, const char* kernel, size_t group) {
  constexpr size_t kCount = 3 * 128;
  const std::vector<T> values = numbers<T>(kCount);
  std::vector<T> totals, prefixes(kCount);
  for (size_t first = 0; first < kCount; first += group) {
    std::partial_sum(&values[first], &values[first] + group, &prefixes[first]);
    totals.push_back(prefixes[first + group - 1]);
  }
  const DevicePointer total = device.allocate(totals.size() * sizeof(T));
  const DevicePointer prefix = device.allocate(kCount * sizeof(T));
  REQUIRE_MESSAGE(device.run(kernel, {3, 128}, device.upload(values), total, prefix) == 0,
                  device.messages());
  CHECK(device.download<T>(total, totals.size()) == totals);
  CHECK(device.download<T>(prefix, kCount) == prefixes);
}

TEST_CASE("CUB's warp and block reductions and scans") {
  for (int seed = 0; seed < 4; ++seed) {
    Device device(seed);
    device.load(compiled("cub_kernels"));
    check_sums<int>(device, "warp_int", 32);
    check_sums<float>(device, "quarter_warp_float", 8);
    check_sums<int64_t>(device, "block_raking", 128);
    check_sums<double>(device, "block_by_warps", 128);
  }
}

TEST_CASE("CUB's radix sort") {
  const std::vector<float> keys = numbers<float>(1024);
  std::vector<int> order(1024);
  std::iota(order.begin(), order.end(), 0);
  for (const int first : {0, 512}) {
    std::sort(&order[first], &order[first] + 512,
              [&](int a, int b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  }
  for (int seed = 0; seed < 4; ++seed) {
    Device device(seed);
    device.load(compiled("cub_kernels"));
    const DevicePointer data = device.upload(keys), positions = device.allocate(4096);
    REQUIRE_MESSAGE(device.run("radix_sort", {2, 128}, data, positions) == 0, device.messages());
    CHECK(device.download(positions, 1024) == order);
    const std::vector<float> sorted = device.download<float>(data, 1024);
    CHECK(std::equal(sorted.begin(), sorted.end(), order.begin(),
                     [&](float key, int position) { return key == keys[position]; }));
  }
}

struct Kernels : Device {
  explicit Kernels(int seed = 0) : Device(seed) { load(compiled("kernels")); }
};

TEST_CASE_FIXTURE(Kernels, "a tiled matrix product") {
  constexpr int kM = 64, kN = 128, kK = 48;
  const std::vector<float> a = numbers<float>(kM * kK, 2), b = numbers<float>(kK * kN, 3);
  std::vector<float> expected(kM * kN);
  for (int i = 0; i < kM * kN; ++i) {
    for (int k = 0; k < kK; ++k) expected[i] += a[i / kN * kK + k] * b[k * kN + i % kN];
  }
  const DevicePointer c = allocate(kM * kN * 4);
  REQUIRE_MESSAGE(run("matmul", {2, 256}, c, upload(a), upload(b), kN, kK) == 0, messages());
  CHECK(download<float>(c, kM * kN) == expected);
}

TEST_CASE_FIXTURE(Kernels, "calls, divergent loops and mixed arithmetic give the host's answers") {
  std::vector<uint64_t> values(20 * 100);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (i + 1) * 0xD1342543DE82EF95;
  const DevicePointer data = upload(values);
  REQUIRE_MESSAGE(run("scramble_all", {20, 100}, data) == 0, messages());
  for (uint64_t& value : values) value = scramble(value);
  CHECK(download<uint64_t>(data, values.size()) == values);
}

TEST_CASE_FIXTURE(Kernels, "constant and global tables") {
  const DevicePointer out = allocate(64);
  REQUIRE(run("look_up", {1, 8}, out) == 0);
  CHECK(download<double>(out, 8) == std::vector{2.25, 3.5, 5.75, 7.0, 11.25, 13.5, 17.75, -19.0});
}

TEST_CASE_FIXTURE(Kernels, "votes, matches and shuffles of parts of a warp") {
  const DevicePointer out = allocate(64 * 5 * 4);
  REQUIRE_MESSAGE(run("poll_lanes", {1, 64}, out) == 0, messages());
  std::vector<unsigned> expected;
  for (unsigned thread = 0; thread < 64; ++thread) {
    const unsigned lane = thread % 32;
    expected.insert(expected.end(),
                    {0x49249249, 0xFFU << lane / 8 * 8, lane % 2 == 0 ? 30 : lane ^ 2, 10, 1});
  }
  CHECK(download<unsigned>(out, 64 * 5) == expected);
}

TEST_CASE_FIXTURE(Kernels, "atomics on shared and global memory do not race") {
  std::vector<uint8_t> values(5 * 96);
  std::vector<int> expected(16);
  for (size_t i = 0; i < values.size(); ++i) ++expected[values[i] = i * i / 7 % 16];
  const DevicePointer counts = zeros(64);
  REQUIRE_MESSAGE(run("histogram", {5, 96, 64}, counts, upload(values)) == 0, messages());
  CHECK(download(counts, 16) == expected);
}

TEST_CASE_FIXTURE(Kernels, "fences around an atomic order one block after another") {
  const DevicePointer state = zeros(8);
  REQUIRE_MESSAGE(run("last_block_sums", {10, 32}, state, allocate(40), true) == 0, messages());
  CHECK(download(state, 2)[1] == 45);
  CHECK(run("last_block_sums", {10, 32}, zeros(8), allocate(40), false) == kLaunchFailed);
  check_said({"race between blocks"});
}

TEST_CASE_FIXTURE(Kernels, "threads that spin on a lock let its holder go on") {
  const DevicePointer state = zeros(8);
  REQUIRE_MESSAGE(run("count_under_lock", {2, 40}, state) == 0, messages());
  CHECK(download(state, 2)[1] == 80);
}

TEST_CASE_FIXTURE(Kernels, "an asynchronous copy lands at its wait, and no earlier") {
  std::vector<int> values = numbers<int>(256);
  const DevicePointer in = upload(values), out = allocate(1024);
  REQUIRE_MESSAGE(run("copy_async", {1, 32}, out, in, true) == 0, messages());
  for (int i = 128; i < 256; ++i) values[i] = i % 4 < 2 ? values[i] : 0;
  CHECK(download(out, 256) == values);
  CHECK(run("copy_async", {1, 32}, out, in, false) == kLaunchFailed);
  check_said({"offset 512 of shared variable", "cp.async"});
}

TEST_CASE("a removed barrier is caught under every seed") {
  for (int seed = 0; seed < 10; ++seed) {
    Kernels device(seed);
    std::vector<int> values = numbers<int>(128);
    const DevicePointer data = device.upload(values);
    REQUIRE(device.run("reverse", {1, 128}, data) == 0);
    std::reverse(values.begin(), values.end());
    CHECK(device.download(data, 128) == values);

    std::string ptx = compiled("kernels");
    const size_t barrier = ptx.find("bar.sync", ptx.find(".entry reverse"));
    device.load(ptx.replace(barrier, 2, "//"));
    CHECK(device.run("reverse", {1, 128}, data) == kLaunchFailed);
    device.check_said({"kernel reverse", "shared address"});
  }
}

TEST_CASE("a removed stream wait is caught under every seed") {
  for (int trial = 0; trial < 20; ++trial) {
    const bool waits = trial % 2 == 0;
    Kernels device(trial / 2);
    CUstream_st *producer = nullptr, *consumer = nullptr;
    CUevent_st* filled = nullptr;
    cuStreamCreate(&producer, 1);
    cuStreamCreate(&consumer, 1);
    cuEventCreate(&filled, 2);
    const DevicePointer a = device.zeros(256), sum = device.allocate(256);
    device.launch("fill", {2, 32, 0, producer}, a, 63, 21);
    cuEventRecord(filled, producer);
    if (waits) cuStreamWaitEvent(consumer, filled, 0);
    CHECK(device.run("add", {2, 32, 0, consumer}, sum, a, a) == (waits ? 0 : kLaunchFailed));
    if (waits) {
      CHECK(device.download(sum, 64) == std::vector(64, 42));
    } else {
      device.check_said({"race between streams", "fill in stream 1", "add in stream 2"});
    }
  }
}

TEST_CASE_FIXTURE(Kernels, "an off-by-one store is caught") {
  const DevicePointer out = allocate(400);
  REQUIRE(run("fill", {4, 32}, out, 99, 7) == 0);
  CHECK(download(out, 100) == std::vector(100, 7));
  CHECK(run("fill", {4, 32}, out, 100, 7) == kIllegalAddress);
  check_said({"kernel fill", "block (3,0,0), thread (4,0,0)", "write of 4 bytes",
              "offset 400 of allocation 1 (400 bytes", "out of bounds"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace cudasim
