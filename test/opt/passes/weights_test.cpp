#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "common/tensors.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "frontend/ops/quantized/blocks.h"
#include "opt/before_after.h"
#include "opt/passes/bytes/byte_dots.h"
#include "opt/passes/dense_indices.h"
#include "opt/passes/fold_constants.h"
#include "opt/passes/merge_dots.h"
#include "opt/passes/prepack.h"
#include "opt/passes/weights/pack_codes.h"
#include "opt/passes/weights/pack_tables.h"
#include "opt/rewrite/weights.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace detc::test {
namespace {

/// Bytes that take each value of `range`.
Tensor codes_in(IntegerRange range, const Dims& shape) {
  Tensor codes = seeded_tensor({range.low < 0 ? DType::I8 : DType::U8, shape}, 1, Values::Ordinary);
  Tensor result(codes.type());
  for (int64_t i = 0; i < codes.type().elements(); ++i) {
    const int64_t step = (i + int64_t(codes.bits(i))) % (range.high - range.low + 1);
    result.set_bits(i, uint8_t(i == 0 ? range.low : i == 1 ? range.high : range.low + step));
  }
  return result;
}

/// [1, columns, depth], in blocks of 32.
Blocks weights(Builder& builder, int64_t columns, int64_t depth, IntegerRange range = {0, 15}) {
  const TensorType scales{DType::F16, {1, columns, ceil_div(depth, 32)}};
  return {builder.constant(codes_in(range, {1, columns, depth})),
          builder.constant(seeded_tensor(scales, 2, Values::Ordinary))};
}

Value turned(Value v) { return transpose(v, {0, 2, 1}); }

/// The types of the constants that are more than one number.
std::string constants_after(Pass pass, const Graph& graph) {
  ops_after(pass, graph);  // Checks the bits.
  std::vector<std::string> types;
  for (const Node& node : pass(graph).nodes) {
    if (node.op == Op::Constant && node.type.elements() != 1) types.push_back(cat(node.type));
  }
  return join(types, " ");
}

Graph product_with(int64_t columns, int64_t depth, IntegerRange range, bool in_bytes) {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 2, depth}}});
  Blocks w = weights(builder, columns, depth, range);
  w.zero = int(range.low + range.high + 1) / 2;
  builder.output("y", in_bytes ? block_product(x, w) : dot(x, turned(decoded(w))));
  return std::move(builder).finish();
}

TEST_CASE("codes are packed in the planes that their range needs") {
  const std::pair<IntegerRange, std::string> cases[] = {{{0, 1}, "u32[1,2,2,16]"},
                                                        {{100, 103}, "u32[1,2,4,16]"},
                                                        {{-4, 3}, "u32[1,2,4,16] u32[1,2,2,16]"},
                                                        {{-8, 7}, "u32[1,2,8,16]"},
                                                        {{0, 16}, "u32[1,2,8,16] u32[1,2,2,16]"},
                                                        {{-32, 31}, "u32[1,2,8,16] u32[1,2,4,16]"},
                                                        {{128, 255}, "u32[1,2,16,16]"},
                                                        {{-128, 127}, "u32[1,2,16,16]"}};
  for (const auto& each : cases) {
    const std::string wanted = each.second + " f16[1,2,2,16]";
    CHECK_EQ(constants_after(pack_codes, product_with(20, 64, each.first, true)), wanted);
    CHECK_EQ(constants_after(prepack_weights, product_with(20, 64, each.first, false)), wanted);
  }
}

TEST_CASE("a short last word is padded, and a narrow panel is not") {
  CHECK_EQ(constants_after(prepack_weights, product_with(3, 37, {0, 15}, false)),
           "u32[1,1,5,3] f16[1,2,3]");
}

TEST_CASE("pack-codes leaves float dots alone") {
  const Graph graph = product_with(20, 64, {0, 15}, false);
  CHECK_EQ(ops_after(pack_codes, graph), ops_of(graph));
}

TEST_CASE("a scale that repeats in another pattern than blocks is not packed") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 2, 64}}});
  const Value codes = convert(builder.constant(codes_in({0, 15}, {1, 64, 16})), DType::F32);
  const Value scales = builder.constant(seeded_tensor({DType::F32, {8}}, 1, Values::Ordinary));
  const Value cycle = reshape(broadcast(scales, {8, 8, 16}, {1}), codes.shape());
  builder.output("y", dot(x, elementwise(Op::Mul, {codes, cycle})));
  CHECK_EQ(constants_after(prepack_weights, std::move(builder).finish()), "u8[1,64,16] f32[8]");
}

TEST_CASE("prepack packs any other constant whose range is known to be narrow") {
  const auto stored = [](std::optional<IntegerRange> bounds) {
    const Tensor codes = codes_in({-8, 7}, {160, 128});
    const auto recipe = std::make_shared<Recipe>();
    recipe->type = codes.type();
    recipe->read = [=](const Box& box) { return read_box(codes, box); };
    recipe->identity = "codes";
    recipe->bounds = bounds;
    Builder builder;
    const Value x = builder.input({"x", codes.type()});
    builder.output("y", elementwise(Op::Add, {x, builder.constant(Tensor::deferred(recipe))}));
    return constants_after(prepack_weights, std::move(builder).finish());
  };
  CHECK_EQ(stored(IntegerRange{-8, 7}), "u32[1,1,160,16]");
  CHECK_EQ(stored(std::nullopt), "i8[160,128]");
}

TEST_CASE("fold-constants folds a small dequantisation, and no step of a large one") {
  CHECK_EQ(constants_after(fold_constants, product_with(4, 64, {0, 15}, false)), "f32[1,64,4]");
  CHECK_EQ(constants_after(fold_constants, product_with(80, 64, {0, 15}, false)),
           "u8[1,80,64] f16[1,80,2]");
}

TEST_CASE("fold-constants does not take apart bytes that hold two codes each") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 2, 64}}});
  const Value pairs = builder.constant(codes_in({0, 255}, {1, 32, 16}));
  const auto with = [&](Op op, uint64_t bits) {
    return elementwise(op, {pairs, builder.splat(pairs.type(), bits)});
  };
  builder.output("y",
                 dot(x, convert(concat({with(Op::And, 15), with(Op::Shr, 4)}, 1), DType::F32)));
  CHECK_EQ(constants_after(fold_constants, std::move(builder).finish()), "u8[1,32,16]");
}

TEST_CASE("pack-tables packs a table that is quantised, or that a product has too") {
  const auto stored = [](bool is_quantised, bool is_tied) {
    Builder builder;
    const Value ids = builder.input({"ids", {DType::I32, {1, 3}}});
    const Value matrix = is_quantised
                             ? decoded(weights(builder, 80, 64))
                             : builder.constant(seeded_tensor({DType::F32, {1, 80, 64}}, 1));
    const Value rows =
        builder.add(Op::Gather, {DType::F32, {1, 3, 64}}, {reshape(matrix, {80, 64}), ids},
                    Indexing{{0, 1}, {0}, Shape(1, 79), {-1, 2}});
    builder.output("y", is_tied ? dot(rows, turned(matrix)) : rows);
    return constants_after(pack_tables, std::move(builder).finish());
  };
  CHECK_EQ(stored(true, false), "u32[1,5,8,16] f16[1,5,2,16]");
  CHECK_EQ(stored(false, true), "f32[1,80,64] f32[1,5,64,16]");
  CHECK_EQ(stored(false, false), "f32[1,80,64]");
}

TEST_CASE("merge-dots joins quantised weights leaf by leaf, if their codes are as wide") {
  const auto stored = [](IntegerRange second) {
    Builder builder;
    const Value x = builder.input({"x", {DType::F32, {1, 2, 64}}});
    builder.output("y", turned(dot(x, turned(decoded(weights(builder, 16, 64))))));
    builder.output("z", turned(dot(x, turned(decoded(weights(builder, 8, 64, second))))));
    return constants_after(merge_dots, std::move(builder).finish());
  };
  CHECK_EQ(stored({0, 15}), "u8[1,64,24] f16[1,2,24]");
  CHECK_EQ(stored({0, 31}), "u8[1,16,64] f16[1,16,2] u8[1,8,64] f16[1,8,2]");
}

TEST_CASE("merge-dots joins byte dots, whose largest byte is the larger one") {
  Builder builder;
  const Value x = builder.input({"x", {DType::U8, {1, 2, 4}}});
  for (const int most : {3, 100}) {
    const auto columns = [&](DType dtype, uint64_t bits) {
      Tensor tensor({dtype, {1, 1, 8}});
      tensor.set_bits(5, bits);
      return builder.constant(tensor);
    };
    const Value y = byte_dot(x, columns(DType::U32, most << 8), columns(DType::I32, most), most);
    builder.output(cat('y', most), turned(y));
  }
  const Graph graph = std::move(builder).finish();
  CHECK_EQ(ops_after(merge_dots, graph), "byte_dot slice slice transpose transpose");
  for (const Node& node : merge_dots(graph).nodes) {
    if (node.op == Op::ByteDot) CHECK_EQ(node.get<ByteDotAttributes>().most, 100);
  }
}

TEST_CASE("dense-indices turns a gather that counts blocks into a broadcast") {
  const auto ops = [](std::string_view indices) {
    return ops_after(
        expand_dense_indices,
        make_graph("x f32[2,3]", {constant("i", "i32", indices), node("y", "take", "'x', 'i'")}));
  };
  CHECK_EQ(ops("[0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1]"), "broadcast reshape slice");
  CHECK(ops("[0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1]").ends_with("gather"));
}

TEST_CASE("indices that wrap around do not count blocks") {
  constexpr int64_t kBlocks = 130, kLength = 8 * kBlocks;
  Tensor places({DType::I8, {kLength}});
  for (int64_t i = 0; i < kLength; ++i) places.set_bits(i, i / 8);
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {kBlocks}}});
  builder.output("y",
                 builder.add(Op::Gather, {DType::F32, {kLength}}, {x, builder.constant(places)},
                             Indexing{{0}, {0}, {kBlocks - 1}, {-1}}));
  CHECK_EQ(ops_after(expand_dense_indices, std::move(builder).finish()), "gather");
}

TEST_CASE("codes that many products share are read as often as those of one") {
  const Tensor codes = codes_in({-8, 7}, {1, 320, 128});  // Too large to be packed at once.
  const auto count_reads = [&](Pass pass, DType dtype, int products) {
    int reads = 0;
    const auto recipe = std::make_shared<Recipe>();
    recipe->type = codes.type();
    recipe->read = [&](const Box& box) {
      ++reads;
      return read_box(codes, box);
    };
    recipe->identity = "codes";
    Builder builder;
    const Value x = convert(builder.input({"x", {DType::U8, {1, 2, 320}}}), dtype);
    const Value shared = builder.constant(Tensor::deferred(recipe));
    for (int i = 0; i < products; ++i) builder.output(cat('y', i), dot(x, convert(shared, dtype)));
    pass(std::move(builder).finish());
    REQUIRE(reads > 0);
    return reads;
  };
  CHECK_EQ(count_reads(use_byte_dots, DType::I32, 5), count_reads(use_byte_dots, DType::I32, 1));
  CHECK_EQ(count_reads(prepack_weights, DType::F32, 5),
           count_reads(prepack_weights, DType::F32, 1));
}

/// Dequantises with random blocks on each axis, and then moves the elements by random views.
class RandomWeights {
 public:
  RandomWeights(Builder& builder, uint32_t seed) : builder_(builder), random_(seed) {}

  /// [B, K, N].
  Value draw() {
    const Dims shape = {1 + below(3), 2 + below(11), 4 * (1 + below(5))};
    const int64_t low = below(256) - 128, high = low + below(std::min<int64_t>(256, 128 - low));
    Value w = convert(builder_.constant(codes_in({low, high}, shape)), DType::I32);
    if (below(2) == 0) w = elementwise(Op::Sub, {w, convert(factor(DType::U8, shape), DType::I32)});
    if (below(3) == 0) {
      const Value index = builder_.input({"index", {DType::I32, {}}});
      w = builder_.add(Op::Gather, {DType::I32, {shape[1], shape[2]}}, {w, index},
                       Indexing{{}, {0}, Shape(1, shape[0] - 1), {-1, 0, 1}});
    }
    w = convert(w, DType::F32);
    for (int64_t step = below(4); step >= 0; --step) {
      w = viewed(elementwise(Op::Mul, {w, factor(DType::F32, w.shape().fixed())}));
    }
    const Dims sizes = w.shape().fixed();
    const int64_t batch = sizes.size() > 2 && below(2) == 0 ? sizes[0] : 1;
    return reshape(w, {batch, product(sizes) / batch / sizes.back(), sizes.back()});
  }

 private:
  int64_t below(int64_t end) { return int64_t(random_() % end); }

  Value factor(DType dtype, const Dims& shape) {
    Dims repeats = shape, stored = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (below(2) == 0) repeats[axis] = std::min(shape[axis], int64_t{1} << below(3));
      stored[axis] = ceil_div(shape[axis], repeats[axis]);
    }
    return repeated(builder_.constant(seeded_tensor({dtype, stored}, random_(), Values::Ordinary)),
                    repeats, shape);
  }

  Value viewed(Value w) {
    const int64_t axis = below(w.rank()), size = w.shape()[axis].fixed();
    const Dims shape = w.shape().fixed(), rotation = joined(other_axes(w.rank(), {axis}), {axis});
    switch (below(6)) {
      case 0: return transpose(w, rotation);
      case 1: return reverse(w, {axis});
      case 2: return slice_axis(w, axis, below(size), size);
      case 3: return broadcast(w, joined({2}, shape), axis_range(1, w.rank() + 1));
      case 4: return size % 2 == 0 ? reshape(w, joined(with_entry(shape, axis, size / 2), {2})) : w;
      default: return reshape(w, {size, product(shape) / size});
    }
  }

  Builder& builder_;
  std::mt19937 random_;
};

TEST_CASE("prepack keeps the bits of random quantised weights") {
  constexpr int kSeeds = 200;
  int packed = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Builder builder;
    const Value w = RandomWeights(builder, seed).draw();
    const Value x = builder.input({"x", {DType::F32, with_entry(turned(w).shape().fixed(), 1, 2)}});
    builder.output("y", seed % 4 == 0 ? dot(turned(w), turned(x)) : dot(x, w));
    packed += constants_after(prepack_weights, std::move(builder).finish()).find("u32") !=
              std::string::npos;
  }
  CHECK_GT(packed, kSeeds / 6);
}

}  // namespace
}  // namespace detc::test
