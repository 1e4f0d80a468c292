#include "frontend/folding/constant_folder.h"

#include <doctest/doctest.h>

#include "common/tensors.h"

namespace detc::test {
namespace {

using enum ConstantFolder::Results;

std::string shown(const std::optional<Tensor>& tensor) { return tensor ? show(*tensor) : "none"; }

Value doubled(Value x, int times) {
  for (int i = 0; i < times; ++i) x = elementwise(Op::Add, {x, x});
  return x;
}

TEST_CASE("a folder computes what depends on no input") {
  for (const auto results : {Kept, Deferred}) {
    Builder builder;
    builder.input({"unused", {DType::I32, {2}}});
    const Value x = builder.input({"x", {DType::I32, {2}}});
    const Value known = doubled(builder.constant(tensor_of(x.type().fixed(), {1, 2})), 1);
    const Value unknown = elementwise(Op::Mul, {known, x});
    ConstantFolder folder(1000, results);
    CHECK_EQ(shown(folder.compute(known)), "i32[2] 2 4");
    CHECK_EQ(shown(folder.compute(unknown)), "none");
    CHECK_EQ(folder.input_behind(known).value_or(-1), -1);
    CHECK_EQ(folder.input_behind(unknown).value_or(-1), 1);
    CHECK_EQ(folder.stored_bytes(known).value_or(-1), 16);
    CHECK_EQ(folder.stored_bytes(unknown).value_or(-1), -1);
  }
}

TEST_CASE("what depends on a size that is a range is not constant") {
  for (const auto results : {Kept, Deferred}) {
    Builder builder({}, {{"n", {0, 3}}});
    const Size n = Size::dim("n", {0, 3});
    const Value ramp = builder.iota({DType::I32, {4}}, 0);
    ConstantFolder folder(1000, results);
    for (const Value value : {builder.size(n), slice_axis(ramp, 0, n, n + 1),
                              reduce(slice_axis(ramp, 0, 0, n), {0}, Combine::Add)}) {
      CHECK_FALSE(folder.is_constant(doubled(value, 1)));
      CHECK_FALSE(folder.input_behind(value));
      CHECK_FALSE(folder.stored_bytes(value));
      CHECK_EQ(shown(folder.compute(value)), "none");
    }
    CHECK(folder.is_constant(ramp));
  }
}

TEST_CASE("all requests share the budget, and one may be held to a part of it") {
  for (const auto results : {Kept, Deferred}) {
    Builder builder;
    ConstantFolder folder(1000, results);
    const auto ramp = [&](int64_t size) { return builder.iota({DType::I32, {size}}, 0); };
    CHECK_FALSE(folder.compute(ramp(600), 0.5));
    CHECK(folder.compute(ramp(600)));
    CHECK_FALSE(folder.compute(ramp(600)));
    CHECK(folder.compute(ramp(300)));
  }
}

TEST_CASE("kept results are paid for once, and deferred ones as a tree") {
  Builder builder;
  const Value x = doubled(builder.splat({DType::I32, {}}, 1), 20);
  ConstantFolder keeping(300, Kept);
  for (int i = 0; i < 3; ++i) CHECK_EQ(shown(keeping.compute(x)), "i32[] 1048576");
  CHECK_EQ(shown(ConstantFolder(1 << 20, Deferred).compute(x)), "none");
  CHECK_EQ(shown(ConstantFolder(1 << 22, Deferred).compute(x)), "i32[] 1048576");
}

TEST_CASE("only a folder that defers leaves a large value uncomputed, or refuses a deep one") {
  Builder builder;
  const Value one = builder.splat({DType::I32, {}}, 1), large = broadcast(one, {1 << 18}, {});
  Value deep = one;
  for (int i = 0; i < 33; ++i) deep = elementwise(Op::Neg, {deep});
  for (const auto results : {Kept, Deferred}) {
    ConstantFolder folder(1 << 20, results);
    CHECK_EQ(folder.compute(large).value().recipe() != nullptr, results == Deferred);
    CHECK_EQ(shown(folder.compute(deep[0])), "i32[] 1");
    CHECK_EQ(shown(folder.compute(deep)), results == Kept ? "i32[] -1" : "none");
  }
}

}  // namespace
}  // namespace detc::test
