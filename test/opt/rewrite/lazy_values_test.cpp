#include "frontend/folding/lazy_values.h"

#include <doctest/doctest.h>

#include <random>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/axes.h"
#include "opt/passes/fold_constants.h"
#include "opt/passes/prepack.h"
#include "opt/rewrite/weights.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace detc::test {
namespace {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }

  Dims permutation(int64_t rank) {
    Dims perm = axis_range(0, rank);
    for (int64_t i = 1; i < rank; ++i) std::swap(perm[i], perm[below(i + 1)]);
    return perm;
  }

  Dims factors(int64_t elements) {
    Dims shape(1 + below(4), 1);
    for (int64_t factor = 2; elements > 1; ++factor) {
      for (; elements % factor == 0; elements /= factor) shape[below(std::ssize(shape))] *= factor;
    }
    return shape;
  }

 private:
  std::mt19937_64 engine_;
};

Value random_step(Value x, Dice& dice) {
  const int64_t axis = dice.below(x.rank());
  const int64_t size = x.shape()[axis].fixed();
  const Dims zeros(x.rank(), 0), ones(x.rank(), 1);
  switch (dice.below(11)) {
    case 0: return reverse(x, {axis});
    case 1: return concat({x, reverse(slice_axis(x, axis, 0, ceil_div(size, 3)), {0})}, axis);
    case 2:
      return slice(x, with_entry(zeros, axis, size / 5), x.shape(),
                   with_entry(ones, axis, 1 + dice.below(2)));
    case 3:
      return pad(x, x.builder().filled({x.dtype(), {}}, 7),
                 with_entry(zeros, axis, size > 1 ? dice.below(3) - 1 : 0),
                 with_entry(zeros, axis, dice.below(2)), zeros);
    case 4: return broadcast(x, joined(Shape{2}, x.shape()), axis_range(1, x.rank() + 1));
    case 5: {
      constexpr DType kDtypes[] = {DType::F16, DType::BF16, DType::F32, DType::F64};
      return convert(x, kDtypes[dice.below(4)]);
    }
    case 6: return elementwise(Op::Sub, {x, reverse(x, {axis})});
    case 7:
    case 8: return transpose(x, dice.permutation(x.rank()));
    default: return reshape(x, dice.factors(x.type().elements().fixed()));
  }
}

std::string streamed(const Tensor& tensor, int64_t most_bytes) {
  std::string bytes;
  for_each_chunk(tensor, most_bytes, [&](std::span<const std::byte> chunk) {
    CHECK(std::ssize(chunk) <= most_bytes);
    if (bytes.empty()) CHECK(std::ssize(chunk) >= std::min(most_bytes / 2, tensor.type().bytes()));
    bytes.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
    return true;
  });
  return bytes;
}

std::string bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

TEST_CASE("a deferred tensor has the interpreter's bits, whole or in chunks of any size") {
  constexpr int kSeeds = 200;
  int deferred = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Builder builder;
    Value x = builder.constant(seeded_tensor({DType::F32, dice.factors(10'080)}, seed));
    for (int64_t steps = 1 + dice.below(6); steps > 0; --steps) x = random_step(x, dice);
    const Tensor lazy = Contents()(x);
    deferred += lazy.recipe() ? 1 : 0;
    builder.output("y", x);
    const Tensor wanted = evaluate(std::move(builder).finish(), {})[0];
    CHECK((streamed(lazy, 512 << dice.below(6)) == bytes_of(wanted)));
    CHECK(first_difference({lazy}, {wanted}) == "");
  }
  CHECK(deferred > kSeeds / 2);
}

TEST_CASE("equal work on the same weight has one identity, and other work has another") {
  const Tensor weight = seeded_tensor({DType::F32, {100, 100}}, 1);
  const auto identity = [](const Tensor& tensor, DType dtype, int64_t axis) {
    Builder builder;
    return identity_of(Contents()(convert(reverse(builder.constant(tensor), {axis}), dtype)));
  };
  const std::string first = identity(weight, DType::F16, 0);
  CHECK(identity(weight, DType::F16, 0) == first);
  CHECK(identity(weight, DType::BF16, 0) != first);
  CHECK(identity(weight, DType::F16, 1) != first);
  CHECK(identity(seeded_tensor(weight.type(), 2), DType::F16, 0) != first);
}

TEST_CASE("a long chain of diamonds on a weight is folded in bounded steps") {
  Builder builder;
  Value x = builder.constant(seeded_tensor({DType::I32, {5000}}, 1));
  for (int i = 0; i < 100; ++i) x = elementwise(i % 2 == 0 ? Op::Or : Op::And, {x, x});
  builder.output("y", x);
  const Graph graph = std::move(builder).finish();
  const Graph folded = fold_constants(graph);
  CHECK(ops_of(folded) == "");
  CHECK(first_difference(evaluate(folded, {}), evaluate(graph, {})) == "");
}

TEST_CASE("a weight is a splat only if all of its chunks are the same") {
  for (const int64_t odd_one : {0, 4096, 9999}) {
    Tensor weight(TensorType{DType::I32, {10'000}});
    const auto folded_bytes = [&] {
      Builder builder;
      builder.output("y", elementwise(Op::Not, {builder.constant(weight)}));
      return fold_constants(std::move(builder).finish()).nodes[0].type.bytes();
    };
    CHECK(folded_bytes() == 4);
    weight.set_bits(odd_one, 1);
    CHECK(folded_bytes() == 40'000);
  }
}

TEST_CASE("a weight that many readers narrow is folded for each") {
  Builder builder;
  const Value w = builder.constant(seeded_tensor({DType::F32, {512, 512}}, 1));
  for (int i = 0; i < 200; ++i) {
    builder.output(cat('y', i), convert(transpose(w, {1, 0}), DType::F16));
  }
  CHECK(ops_of(fold_constants(std::move(builder).finish())) == "");
}

Graph product_with_columns(int64_t columns) {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 70, columns}}});
  builder.set_names({"w"});
  builder.output("y", dot(builder.constant(seeded_tensor({DType::F32, {1, 80, 70}}, 1)), x));
  return std::move(builder).finish();
}

TEST_CASE("a left weight changes sides only if another variant has one column") {
  const Graph wide = product_with_columns(3);
  const Graph column = product_with_columns(1), two_columns = product_with_columns(2);
  const Graph moved = WeightSides({&column, &wide})(wide);
  CHECK(ops_of(moved) == "transpose transpose dot transpose");
  const std::vector<Tensor> inputs = seeded_inputs(wide, 2, Values::Ordinary);
  CHECK(first_difference(evaluate(moved, inputs), evaluate(wide, inputs)) == "");
  CHECK(ops_of(WeightSides({&two_columns, &wide})(wide)) == "dot");
}

}  // namespace
}  // namespace detc::test
