// Sizes that are chosen at run time, on the CPU.

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>

#include "ranged_fixture.h"

namespace detc::test {
namespace {

TEST_CASE("one context runs at every size, on any number of threads") {
  for (const int threads : {1, 2, 5}) check_ranged_runs({.threads = threads});
}

TEST_CASE("a bundle lists its ranges, the upper bounds of shapes, and their formulas") {
  const Bundle bundle = RangedBundle().load();
  REQUIRE(bundle.dims().size() == 1);
  REQUIRE(bundle.ranges(1).size() == 2);
  const detc_range past = bundle.ranges(1)[0];
  CHECK(std::tuple(std::string(past.name), past.low, past.high) == std::tuple("past", 0, 50));
  const detc_tensor_info all = bundle.outputs()[0];
  CHECK(all.shape[0] == 300);
  CHECK(all.bytes == 1200);
  CHECK(std::string(all.sizes[0]) == "past + seq");

  const Bundle fixed = TestBundle().load();
  CHECK(fixed.ranges().empty());
  CHECK(fixed.inputs()[0].sizes == nullptr);
}

TEST_CASE("a range starts at its upper bound, and shapes follow the sizes") {
  Context context(RangedBundle().load(), {.variant = 1});
  CHECK(context.dim("past") == 50);
  CHECK(context.dim("layer") == 2);
  RangedBuffers buffers(50, 100);
  buffers.bind(context);
  context.run();
  CHECK(buffers.are_right());
  context.set_dim("seq", 7);
  CHECK((context.input_shape("x") == Dims{7}));
  CHECK((context.output_shape("all") == Dims{57}));
  context.set_dim("past", 0);
  CHECK((context.output_shape("next") == Dims{0}));
  check_refusal([&] { context.output_shape("x"); }, R"(there is no output "x")");

  Context fixed(TestBundle().load());
  CHECK((fixed.output_shape("nothing") == Dims{0, 3}));
  int64_t shape[2] = {};
  size_t rank = 0;
  CHECK(detc_context_output_shape(fixed.get(), "nothing", shape, 1, &rank) == DETC_BAD_INPUT);
  CHECK(std::string(detc_error_message(fixed.get())) ==
        "the shape has 2 axes, and `capacity` is 1");
  CHECK(rank == 2);
}

TEST_CASE("a size that is refused changes nothing") {
  Context context(RangedBundle().load());
  context.set_dim("seq", 5);
  context.set_dim("layer", 1);
  check_refusal([&] { context.set_dim("seq", 101); },
                R"(dimension "seq" cannot have the size 101: its range is 1..100)");
  check_refusal([&] { context.set_dim("seq", 0); }, "its range is 1..100");
  check_refusal([&] { context.set_dim("past", INT64_MIN); }, "its range is 0..200");
  check_refusal([&] { context.set_dim("layer", 2); }, "it is fixed at 1 in this variant");
  check_refusal([&] { context.set_dim("n", 2); },
                R"(there is no dimension "n": the bundle has "layer", "past", "seq")");
  check_refusal([&] { context.set_dim(nullptr, 2); }, "`name` is NULL");
  CHECK(context.dim("seq") == 5);
}

TEST_CASE("a run checks the requirements, so sizes may be set in any order") {
  Context context(RangedBundle().load());
  RangedBuffers buffers(157, 99);
  buffers.bind(context);
  context.set_dim("past", 157);
  const char* refusal = R"(node "all" needs past + seq <= 256, which does not hold at )"
                        "past=157, seq=100: the table ends there";
  for (int again = 0; again < 2; ++again) {
    check_refusal([&] { context.run(); }, refusal);
    check_refusal([&] { context.output_shape("all"); }, refusal);
  }
  context.set_dim("seq", 99);
  context.run();
  CHECK(buffers.are_right());
}

TEST_CASE("a run checks that each buffer is large enough, and that none is missing") {
  Context context(RangedBundle().load());
  RangedBuffers buffers(0, 4);
  buffers.set_dims(context);
  context.bind_input("x", buffers.x);
  context.bind_output("all", buffers.all);
  context.run();
  CHECK(buffers.are_right());
  context.set_dim("seq", 5);
  check_refusal([&] { context.run(); }, R"(input "x" is f32[5] at past=0, seq=5, which takes 20 )"
                                        "bytes, but its buffer has 16");
  context.set_dim("seq", 3);
  context.set_dim("past", 1);
  check_refusal([&] { context.run(); }, R"(input "cache" is not bound)");

  // An empty buffer replaces the one before it.
  RangedBuffers other(1, 3);
  other.bind(context);
  context.run();
  context.bind_output("next", DETC_F32, nullptr, 0);
  check_refusal([&] { context.run(); }, R"(output "next" is not bound)");
  check_refusal([&] { context.bind_output("next", DETC_F32, nullptr, 4); }, "is null");
}

TEST_CASE("buffers overlap only in the bytes that a run uses") {
  Context context(RangedBundle().load());
  std::vector<float> memory(100);
  const auto room = [&](size_t start) { return (memory.size() - start) * sizeof(float); };
  context.bind_input("x", DETC_F32, memory.data(), room(0));
  context.bind_output("all", DETC_F32, &memory[4], room(4));
  context.bind_input("cache", DETC_F32, &memory[20], room(20));
  context.bind_output("next", DETC_F32, &memory[20], room(30));
  context.set_dim("past", 12);
  context.set_dim("seq", 4);
  context.run();
  CHECK(memory[19] == 4);
  CHECK(memory[20] == 12);
  context.set_dim("past", 13);
  check_refusal([&] { context.run(); }, R"(output "all" and input "cache" overlap)");
  context.set_dim("past", 0);
  context.set_dim("seq", 5);
  check_refusal([&] { context.run(); }, R"(input "x" and output "all" overlap)");
}

TEST_CASE("a tap that is bound has the real size") {
  Context context(RangedBundle().load());
  RangedBuffers buffers(0, 9);
  std::vector<float> seen(9);
  buffers.set_dims(context);
  buffers.bind(context);
  context.bind_output("seen", seen);
  context.run();
  CHECK((seen == buffers.right_all));
}

TEST_CASE("another variant keeps the sizes that it holds") {
  Context context(RangedBundle().load());
  for (const size_t variant : {0, 1, 0, 1}) {
    context.select_variant(variant);
    RangedBuffers buffers(variant == 0 ? 120 : 50, 70);
    if (variant == 0) buffers.set_dims(context);
    buffers.bind(context);
    context.run();
    CHECK(buffers.are_right());
  }
}

TEST_CASE("a variant is found by its ranges too") {
  RangedBundle files;
  files.manifest.variants[0].dims["layer"] = 3;
  files.write();
  const Bundle bundle = files.load();
  CHECK(bundle.find_variant({{"past", 50}, {"seq", 0}}) == 1);
  CHECK(bundle.find_variant({{"past", 51}}) == 0);
  CHECK(bundle.find_variant({{"layer", 3}, {"past", 5}}) == 0);
  check_refusal([&] { bundle.find_variant({{"seq", 101}}); },
                "no variant fits seq=101: the bundle has layer=3,past=0..200,seq=1..100; layer=2");
}

TEST_CASE("a manifest whose formulas pass their bounds fails the run, and does not start it") {
  RangedBundle bundle;
  const auto check = [&](const std::string& part) {
    bundle.write();
    Context context(bundle.load());
    RangedBuffers buffers(10, 100);
    buffers.set_dims(context);
    buffers.bind(context);
    for (int again = 0; again < 2; ++again) check_refusal([&] { context.run(); }, part);
    CHECK((buffers.all == std::vector<float>(110)));
  };
  Formula& size = bundle.manifest.variants[0].outputs[0].sizes[0];
  SUBCASE("a long axis") {
    size = Formula::parse("past * seq");
    check(R"(at past=10, seq=100, axis 0 of output "all" has the size 1000, and the manifest)");
  }
  SUBCASE("a negative axis") {
    size = Formula::parse("past - seq");
    check("has the size -90");
  }
  SUBCASE("an overflow") {
    size = Formula::parse("seq * 9223372036854775807");
    check("overflows");
  }
  SUBCASE("too many tasks") {
    bundle.plan(bundle.cpu_target).launches[4].task_formula = Formula::parse("seq");
    check(R"(launch 4 ("shift") has 100 tasks, and the manifest allows 2)");
  }
}

int64_t resident_bytes() {
  int64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

TEST_CASE("memory that is planned at the bounds is committed only as runs use it") {
  constexpr int64_t kLarge = int64_t{1} << 28;
  RangedBundle bundle;
  bundle.plan(bundle.cpu_target).arena_bytes = kLarge;
  bundle.manifest.variants[0].outputs[2].type.shape = {kLarge / 4};
  bundle.write();
  const int64_t before = resident_bytes();
  Context context(bundle.load(), {.threads = 1});
  RangedBuffers buffers(5, 5);
  buffers.set_dims(context);
  buffers.bind(context);
  context.run();
  CHECK(buffers.are_right());
  CHECK(before > 0);
  CHECK(resident_bytes() - before < kLarge / 4);
}

}  // namespace
}  // namespace detc::test
