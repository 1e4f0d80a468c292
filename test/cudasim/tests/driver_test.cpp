#include <unistd.h>

#include <set>

#include "device.h"

namespace cudasim {
namespace {

// p[0] counts the arrivals, and each thread appends its number among the launch's threads.
const std::string kSignIn = kernel_with(R"(
    atom.add.u32 %r2, [%d0], 1; mad.wide.u32 %d1, %r2, 4, %d0;
    mov.u32 %r3, %ntid.x; mad.lo.u32 %r3, %r1, %r3, %r0; st.u32 [%d1+4], %r3;)");
const std::string kIncrement =
    kernel_with("ld.u32 %r2, [%d0]; add.u32 %r2, %r2, 1; st.u32 [%d0], %r2;");

CUstream_st* new_stream(unsigned flags = detc::cuda::kStreamNonBlocking) {
  CUstream_st* stream = nullptr;
  REQUIRE(cuStreamCreate(&stream, flags) == 0);
  return stream;
}

void order_after(CUstream_st* later, CUstream_st* earlier) {
  CUevent_st* event = nullptr;
  REQUIRE(cuEventCreate(&event, detc::cuda::kEventDisableTiming) == 0);
  REQUIRE(cuEventRecord(event, earlier) == 0);
  REQUIRE(cuStreamWaitEvent(later, event, 0) == 0);
  REQUIRE(cuEventDestroy_v2(event) == 0);
}

TEST_CASE("a kernel's write to mapped host memory lands only when the host waits") {
  Device device;
  device.load(kIncrement);
  void* on_host = nullptr;
  DevicePointer on_device = 0;
  REQUIRE(cuMemHostAlloc(&on_host, sizeof(int), detc::cuda::kHostAllocDeviceMap) == 0);
  REQUIRE(cuMemHostGetDevicePointer_v2(&on_device, on_host, 0) == 0);
  int& count = *static_cast<int*>(on_host);
  count = 41;
  REQUIRE(device.launch("k", {}, on_device) == 0);
  CHECK(count == 41);
  REQUIRE(cuCtxSynchronize() == 0);
  CHECK(count == 42);
  CHECK(cuMemFree_v2(on_device) == kInvalidValue);
  CHECK(cuMemFreeHost(on_host) == 0);
  CHECK(cuMemFreeHost(on_host) == kInvalidValue);
  CHECK(device.run("k", {}, on_device) == kIllegalAddress);
}

TEST_CASE("the seed alone decides the order of blocks, warps and streams") {
  const auto arrivals = [](int seed, std::vector<Shape> launches) {
    Device device(seed);
    device.load(kSignIn);
    const DevicePointer log = device.zeros(1024);
    for (Shape& shape : launches) {
      shape.stream = new_stream();
      REQUIRE(device.launch("k", shape, log) == 0);
    }
    REQUIRE(cuCtxSynchronize() == 0);
    return device.download(log, 256);
  };
  std::set<int> first_blocks, first_warps;
  std::set<bool> stream_orders;
  for (int seed = 0; seed < 40; ++seed) {
    first_blocks.insert(arrivals(seed, {{4, 1}})[1]);
    first_warps.insert(arrivals(seed, {{1, 128}})[1] / 32);
    // The launch of one thread is a 0 at one end or the other.
    const std::vector<int> log = arrivals(seed, {{1, 1}, {1, 64}});
    if ((log[1] == 0) != (log[65] == 0)) stream_orders.insert(log[1] == 0);
  }
  CHECK(first_blocks.size() == 4);
  CHECK(first_warps.size() == 4);
  CHECK(stream_orders.size() == 2);
  CHECK(arrivals(5, {{3, 64}, {2, 8}}) == arrivals(5, {{3, 64}, {2, 8}}));
}

TEST_CASE("what orders two streams, and what does not") {
  for (int seed = 0; seed < 4; ++seed) {
    Device device(seed);
    device.load(kIncrement);
    const DevicePointer count = device.zeros(4);
    const auto increment = [&](CUstream_st* stream) {
      device.launch("k", {1, 1, 0, stream}, count);
    };
    CUstream_st *a = new_stream(), *b = new_stream(), *c = new_stream();
    increment(new_stream(detc::cuda::kStreamDefault));
    increment(nullptr);
    REQUIRE(cuStreamSynchronize(nullptr) == 0);
    increment(a);
    order_after(b, a);
    order_after(c, b);
    increment(c);
    REQUIRE(cuStreamSynchronize(c) == 0);
    CHECK(device.download(count, 1)[0] == 4);
    increment(nullptr);
    increment(a);
    CHECK(cuCtxSynchronize() == kLaunchFailed);
    device.check_said({"race between streams"});
  }
}

TEST_CASE_FIXTURE(Device, "a copy to the host is not done until the host waits") {
  const DevicePointer data = upload(std::vector{7});
  CUstream_st* stream = new_stream();
  int value = 0;
  REQUIRE(cuMemcpyDtoHAsync_v2(&value, data, 4, stream) == 0);
  CHECK(value == 0);
  REQUIRE(cuStreamSynchronize(stream) == 0);
  CHECK(value == 7);
}

TEST_CASE_FIXTURE(Device, "a graph keeps its edges, and an update spares earlier launches") {
  load(kIncrement);
  const DevicePointer first = zeros(4), second = zeros(4);
  DevicePointer target = first;
  void* arguments[] = {&target};
  const KernelNodeParams parameters{function("k"), 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraph_st* graph = nullptr;
  CUgraphNode_st* nodes[3] = {};
  CUgraphExec_st* executable = nullptr;
  REQUIRE(cuGraphCreate(&graph, 0) == 0);
  for (int i = 0; i < 3; ++i) {
    target = i < 2 ? first : second;
    REQUIRE(cuGraphAddKernelNode_v2(&nodes[i], graph, nodes, i > 0 ? 1 : 0, &parameters) == 0);
  }
  REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0) == 0);
  REQUIRE(cuGraphLaunch(executable, new_stream()) == 0);
  REQUIRE(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], &parameters) == 0);
  REQUIRE(cuGraphLaunch(executable, nullptr) == 0);
  CHECK(download(first, 1)[0] == 3);
  CHECK(download(second, 1)[0] == 3);

  REQUIRE(cuGraphExecKernelNodeSetParams_v2(executable, nodes[1], &parameters) == 0);
  REQUIRE(cuGraphLaunch(executable, nullptr) == 0);
  CHECK(cuCtxSynchronize() == kLaunchFailed);
  check_said({"race between streams", "graph node 1", "graph node 2"});
}

TEST_CASE_FIXTURE(Device, "a capture forks and joins, and runs nothing until it is launched") {
  load(kIncrement);
  const DevicePointer count = zeros(4);
  CUstream_st *origin = new_stream(), *side = new_stream();
  CUgraph_st* graph = nullptr;
  for (const bool joins : {false, true}) {
    REQUIRE(cuStreamBeginCapture_v2(origin, 0) == 0);
    launch("k", {1, 1, 0, origin}, count);
    order_after(side, origin);
    int status = 0;
    CHECK((cuStreamIsCapturing(side, &status) == 0 && status == 1));
    launch("k", {1, 1, 0, side}, count);
    if (joins) order_after(origin, side);
    CHECK(cuStreamEndCapture(origin, &graph) == (joins ? 0 : 904));
  }
  CHECK(download(count, 1)[0] == 0);
  CUgraphExec_st* executable = nullptr;
  REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0) == 0);
  REQUIRE(cuGraphLaunch(executable, nullptr) == 0);
  CHECK(download(count, 1)[0] == 2);
}

TEST_CASE_FIXTURE(Device, "limits on launches") {
  load(kernel_with("st.shared.u8 [s], 0;", ".shared .b8 s[1024];"));
  DevicePointer none = 0;
  void* arguments[] = {&none};
  CHECK(run("k", {1, 1025}, none) == kInvalidValue);
  CHECK(run("k", {0, 1}, none) == kInvalidValue);
  CHECK(run("k", {1U << 31, 1}, none) == kInvalidValue);
  CHECK(cuLaunchKernel(function("k"), 1, 65536, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) == 1);
  CHECK(cuLaunchKernel(function("k"), 1, 1, 1, 1, 1, 65, 0, nullptr, arguments, nullptr) == 1);
  CHECK(run("k", {1, 1, 47 << 10}, none) == 0);
  CHECK(run("k", {1, 1, (47 << 10) + 1}, none) == kInvalidValue);
  CHECK(cuFuncSetAttribute(function("k"), detc::cuda::kMaxDynamicSharedBytes, 227 << 10) == 1);
  CHECK(cuFuncSetAttribute(function("k"), detc::cuda::kMaxDynamicSharedBytes, 226 << 10) == 0);
  CHECK(run("k", {1, 1, 226 << 10}, none) == 0);
}

TEST_CASE_FIXTURE(Device, "limits on modules") {
  CHECK(try_load(kernel_with("mov.u32 %r2, s;", ".shared .b8 s[49153];")) == kInvalidPtx);
  CHECK(try_load(kernel_with("", ".const .b8 c[65537];")) == kInvalidPtx);
  CHECK(try_load(kernel_with("", ".entry big(.param .b8 x[4096]) {}")) == 0);
  CHECK(try_load(kernel_with("", ".entry big(.param .b8 x[4097]) {}")) == kInvalidPtx);
  check_said({"static shared memory", "constant memory", "4097 bytes of parameters"});
  load(kernel_with("",
                   ".entry small(.param .u64 p) .maxntid 64 {} "
                   ".entry exact(.param .u64 p) .reqntid 64 {}"));
  CHECK(run("small", {1, 65}, DevicePointer{}) == kInvalidValue);
  CHECK(run("exact", {1, 63}, DevicePointer{}) == kInvalidValue);
  CHECK(run("exact", {1, 64}, DevicePointer{}) == 0);
}

TEST_CASE("the environment describes the device") {
  SUBCASE("an old driver") {
    Device device(0, {{"DRIVER_VERSION", "11040"}});
    int version = 0;
    CHECK((cuDriverGetVersion(&version) == 0 && version == 11040));
    CHECK(device.try_load(kIncrement) == detc::cuda::kErrorUnsupportedPtxVersion);
  }
  SUBCASE("an old GPU, and the JIT's log") {
    const Device device(0, {{"COMPUTE_CAPABILITY", "75"}});
    int minor = 0;
    CHECK(
        (cuDeviceGetAttribute(&minor, detc::cuda::kComputeCapabilityMinor, 0) == 0 && minor == 5));
    char log[100] = {};
    int options[] = {detc::cuda::kJitErrorLog, detc::cuda::kJitErrorLogBytes};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
    CUmod_st* module = nullptr;
    CHECK(cuModuleLoadDataEx(&module, kIncrement.c_str(), 2, options, values) == kInvalidPtx);
    CHECK(std::string(log) == "PTX for sm_80 does not run on sm_75");
  }
  SUBCASE("little memory") {
    const Device device(0, {{"MEMORY_BYTES", "1000"}});
    DevicePointer pointer = device.allocate(600), other = 0;
    CHECK(cuMemAlloc_v2(&other, 401) == kOutOfMemory);
    cuMemFree_v2(pointer);
    CHECK(cuMemAlloc_v2(&other, 1000) == 0);
  }
  SUBCASE("no GPU, or a malformed value") {
    const Device device(0, {{"DEVICES", "1"}});
    setenv("CUDASIM_DEVICES", "0", 1);
    CHECK(cuInit(0) == detc::cuda::kErrorNoDevice);
    setenv("CUDASIM_DEVICES", "many", 1);
    CHECK(cuInit(0) == kInvalidValue);
    device.check_said({"CUDASIM_DEVICES must be a whole number"});
  }
}

TEST_CASE_FIXTURE(Device, "stale handles and a missing context are errors") {
  CUstream_st* stream = new_stream();
  REQUIRE(cuStreamDestroy_v2(stream) == 0);
  CHECK(cuStreamSynchronize(stream) == kInvalidHandle);
  CUctx_st* context = nullptr;
  REQUIRE(cuCtxPopCurrent_v2(&context) == 0);
  CHECK(cuCtxSynchronize() == kInvalidContext);
  REQUIRE(cuCtxPushCurrent_v2(context) == 0);
}

/// One of the counters of two warps that run `code`, in which %d1 and %r2 are global and shared
/// addresses `stride` bytes apart from thread to thread.
int counter(const std::string& name, int stride, const std::string& code) {
  const std::string path = "cudasim_counters_" + std::to_string(getpid()) + ".json";
  {
    Device device(0, {{"COUNTERS", path}, {"ALLOW_UNINITIALIZED", "1"}});
    device.load(kernel_with("mov.u32 %r3, " + std::to_string(stride) +
                                "; mad.wide.u32 %d1, %r0, %r3, %d0; mov.u32 %r2, s;"
                                "mad.lo.u32 %r2, %r0, %r3, %r2;" +
                                code,
                            ".shared .align 16 .b8 s[16384];"));
    REQUIRE(device.run("k", {1, 64}, device.allocate(16384)) == 0);
  }
  const std::string json = read_file(path);
  unlink(path.c_str());
  REQUIRE(json.starts_with("{\n  \"k\": {"));
  return std::stoi(json.substr(json.find(':', json.find('"' + name + '"')) + 1));
}

TEST_CASE("global sectors") {
  const std::string load = "ld.global.u32 %r4, [%d1];";
  CHECK(counter("global_read_requests", 4, load) == 2);
  CHECK(counter("bytes_read", 4, load) == 256);
  CHECK(counter("sectors_read", 0, load) == 2);
  CHECK(counter("sectors_read", 4, load) == 8);
  CHECK(counter("sectors_read", 4, "ld.global.u32 %r4, [%d1+4];") == 10);
  CHECK(counter("sectors_read", 128, load) == 64);
  CHECK(counter("sectors_written", 4, load) == 0);
  CHECK(counter("sectors_written", 16, "st.v2.u64 [%d1], {0, 0};") == 32);
}

TEST_CASE("shared bank conflicts") {
  const std::string load = "ld.shared.u32 %r4, [%r2];";
  CHECK(counter("shared_read_requests", 4, load) == 2);
  CHECK(counter("shared_read_conflicts", 0, load) == 0);
  CHECK(counter("shared_read_conflicts", 4, load) == 0);
  CHECK(counter("shared_read_conflicts", 8, load) == 2);
  CHECK(counter("shared_read_conflicts", 128, load) == 62);
  CHECK(counter("shared_read_conflicts", 132, load) == 0);
  CHECK(counter("shared_write_conflicts", 1, "st.shared.u8 [%r2], 0;") == 0);
  CHECK(counter("shared_write_conflicts", 16, "st.shared.v2.u64 [%r2], {0, 0};") == 0);
  CHECK(counter("shared_write_conflicts", 32, "st.shared.v2.u64 [%r2], {0, 0};") == 8);
}

}  // namespace
}  // namespace cudasim
