#include <doctest/doctest.h>

#include <cmath>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

// What each op of the format gives, through the reader and the interpreter.
namespace detc::test {
namespace {

struct Given {
  std::string_view dtype;
  std::string_view value;
};

/// An op with one result, on constants.
Tensor result_of(std::string_view op, const std::vector<Given>& operands,
                 std::string_view attributes = {}) {
  std::vector<std::string> entries, names;
  for (const Given& operand : operands) {
    entries.push_back(constant(cat('c', names.size()), operand.dtype, operand.value));
    names.push_back(cat("'c", names.size(), '\''));
  }
  entries.push_back(node("y", op, join(names), attributes));
  return evaluate(make_graph("", entries), {})[0];
}

std::string run(std::string_view op, const std::vector<Given>& operands,
                std::string_view attributes = {}) {
  return show(result_of(op, operands, attributes));
}

/// An op on an input, so that it can be long or hold any bits.
Tensor run_on(const Tensor& x, std::string_view op, std::string_view attributes = {}) {
  return evaluate(make_graph(cat("x ", x.type()), {node("y", op, "'x'", attributes)}), {x})[0];
}

constexpr Given kMatrix = {"i32", "[[1, 2, 3], [4, 5, 6]]"};

TEST_CASE("integers wrap, and every division, shift and power is defined") {
  CHECK_EQ(run("div", {{"i8", "[-128, 7, -7]"}, {"i8", "[-1, 0, 2]"}}), "i8[3] -128 -1 -3");
  CHECK_EQ(run("rem", {{"i8", "[-128, 7, -7]"}, {"i8", "[-1, 0, 2]"}}), "i8[3] 0 7 -1");
  CHECK_EQ(run("shr", {{"i8", "-8"}, {"i8", "[1, 8, -1]"}}), "i8[3] -4 -1 -1");
  CHECK_EQ(run("shl", {{"u64", "1"}, {"u64", "[63, 64]"}}), "u64[2] 9223372036854775808 0");
  CHECK_EQ(run("pow", {{"i8", "[2, 2, -1, -1, 1, 0]"}, {"i8", "[7, -1, -3, -2, -5, 0]"}}),
           "i8[6] -128 0 -1 1 1 1");
}

TEST_CASE("floats keep their zeros' signs and pass NaN on") {
  const Given zeros = {"f32", "[0, -0.0, 'nan']"};
  const Given others = {"f32", "[-0.0, 0, 1]"};
  CHECK_EQ(run("minimum", {zeros, others}), "f32[3] -0 -0 nan");
  CHECK_EQ(run("maximum", {zeros, others}), "f32[3] 0 0 nan");
  CHECK_EQ(run("sign", {zeros}), "f32[3] 0 -0 nan");
  CHECK_EQ(run("relu", {zeros}), "f32[3] 0 0 nan");
  CHECK_EQ(run("round", {{"f64", "[0.5, 1.5, -0.5]"}}), "f64[3] 0 2 -0");
}

TEST_CASE("conversions saturate, and reach a half by way of f32") {
  CHECK_EQ(run("convert", {{"f32", "['nan', -1.9, 300, '-inf']"}}, "'dtype': 'i8'"),
           "i8[4] 0 -1 127 -128");
  CHECK_EQ(run("convert", {{"f32", "['nan', -0.0]"}}, "'dtype': 'bool'"), "bool[2] true false");
  CHECK_EQ(run("convert", {{"f64", "2049.0000000001"}}, "'dtype': 'f16'"), "f16[] 2048");
}

TEST_CASE("computing makes a NaN canonical, and moving keeps it") {
  Tensor odd(TensorType{DType::F32, {1}});
  odd.set_bits(0, 0xFF800001);
  for (const char* op : {"neg", "abs", "sum", "prod", "reduce_max", "mean"})
    CHECK_EQ(run_on(odd, op).bits(0), 0x7FC00000);
  CHECK_EQ(run_on(odd, "convert", "'dtype': 'f32'").bits(0), 0x7FC00000);
  CHECK_EQ(run_on(odd, "cumsum", "'axis': 0").bits(0), 0x7FC00000);
  CHECK_EQ(run_on(odd, "reduce_min", "'axes': []").bits(0), 0x7FC00000);
  CHECK_EQ(run_on(odd, "sort").bits(0), 0xFF800001);
}

TEST_CASE("views move elements") {
  CHECK_EQ(run("transpose", {kMatrix}, "'perm': [-1, 0]"), "i32[3,2] 1 4 2 5 3 6");
  CHECK_EQ(run("reverse", {kMatrix}, "'axes': [1]"), "i32[2,3] 3 2 1 6 5 4");
  CHECK_EQ(run("slice", {kMatrix}, "'start': [1, 0], 'stop': [2, 3], 'step': [1, 2]"),
           "i32[1,2] 4 6");
  CHECK_EQ(run("concat", {kMatrix, {"i32", "[[7], [8]]"}}, "'axis': 1"),
           "i32[2,4] 1 2 3 7 4 5 6 8");
  CHECK_EQ(run("broadcast", {{"i32", "[1, 2]"}}, "'shape': [2, 2], 'dims': [0]"),
           "i32[2,2] 1 1 2 2");
  CHECK_EQ(
      run("pad", {{"i32", "[1, 2, 3]"}, {"i32", "9"}}, "'low': [-1], 'high': [1], 'interior': [1]"),
      "i32[5] 9 2 9 3 9");
  CHECK_EQ(run("iota", {}, "'dtype': 'f16', 'shape': [2, 2], 'axis': 1"), "f16[2,2] 0 1 0 1");
}

TEST_CASE("reads clamp their indices, whatever the dtype") {
  const Given x = {"i32", "[10, 11, 12]"};
  CHECK_EQ(run("take", {x, {"i8", "[-1, -128, 127]"}}), "i32[3] 12 10 12");
  CHECK_EQ(run("take", {x, {"u64", "[18446744073709551615, 4294967296]"}}), "i32[2] 12 12");
  CHECK_EQ(run("take_along_axis", {kMatrix, {"i64", "[[-1, 0]]"}}, "'axis': 1"),
           "i32[2,2] 3 1 6 4");
  CHECK_EQ(run("dynamic_slice", {x, {"i32", "5"}}, "'sizes': [2]"), "i32[2] 11 12");
  CHECK_EQ(run("dynamic_update_slice", {x, {"i32", "[1, 2]"}, {"i32", "-1"}}), "i32[3] 1 2 12");
  CHECK_EQ(run("gather", {kMatrix, {"i32", "[[9], [0]]"}},
               "'offset_dims': [0], 'start_index_map': [1], 'index_vector_dim': 1, 'slice_sizes': "
               "[1, 2], "
               "'operand_batching_dims': [0], 'start_indices_batching_dims': [0]"),
           "i32[2,2] 2 4 3 5");
}

TEST_CASE("writes drop what is out of range, and combine in the order of their indices") {
  const std::string windows =
      "'update_window_dims': [0], 'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1, ";
  const std::vector<Given> operands = {{"i32", "[0, 0, 0, 0]"}, {"i32", "[0, 1, 3]"}, kMatrix};
  CHECK_EQ(run("scatter", operands, windows + "'combine': 'set'"), "i32[4] 1 2 5 0");
  CHECK_EQ(run("scatter", operands, windows + "'combine': 'add'"), "i32[4] 1 6 5 0");
  CHECK_EQ(run("scatter", {{"i32", "5"}, {"i32", "[[], []]"}, {"i32", "[1, 2]"}},
               "'combine': 'add', 'index_vector_dim': 1"),
           "i32[] 8");
  CHECK_EQ(run("segment_max", {{"f32", "[1, 2, 3]"}, {"i32", "[0, -1, 2]"}}, "'num_segments': 2"),
           "f32[2] 1 -inf");
  CHECK_EQ(run("segment_sum", {{"f16", "[2048, 1, 1]"}, {"u8", "[0, 0, 0]"}}, "'num_segments': 1"),
           "f16[1] 2050");
}

TEST_CASE("reductions of no terms and of one") {
  const Given none = {"f32", "[]"};
  CHECK_EQ(run("sum", {none}), "f32[] 0");
  CHECK_EQ(run("reduce_max", {none}, "'keepdims': true"), "f32[1] -inf");
  CHECK_EQ(run("mean", {none}), "f32[] nan");
  CHECK_EQ(run("all", {{"bool", "[]"}}), "bool[] true");
  CHECK_EQ(run("matmul", {none, none}), "f32[] 0");
  CHECK_EQ(run("sum", {{"f32", "[-0.0]"}}, "'axes': []"), "f32[1] 0");
  CHECK_EQ(run("cumsum", {{"f32", "[-0.0]"}}, "'axis': 0"), "f32[1] -0");
}

/// 2^24, and ones at `places`. Added to it one at a time they are lost; added together first, not.
Tensor big_and_ones(int64_t count, const Dims& places) {
  std::vector<double> numbers(count);
  numbers[0] = 0x1p24;
  for (int64_t place : places) numbers[place] = 1;
  return tensor_of({DType::F32, {count}}, numbers);
}

double gain(const Tensor& sums) {
  return number_of(sums.bits(sums.type().elements() - 1), DType::F32) - 0x1p24;
}

TEST_CASE("a sum goes by lanes and blocks") {
  const auto sum = [](const Dims& places) {
    return gain(run_on(big_and_ones(2100, places), "sum"));
  };
  CHECK_EQ(sum({32, 64}), 0);
  CHECK_EQ(sum({1, 33}), 2);
  CHECK_EQ(sum({1, 17}), 2);
  CHECK_EQ(sum({1, 2}), 0);
  CHECK_EQ(sum({1024, 1056}), 2);
  CHECK_EQ(sum({1024, 2048}), 0);
}

TEST_CASE("scans, windows, dots and scatters go by runs of 256") {
  constexpr int64_t kCount = 66'000;
  const Graph graph = make_graph(
      "x f32[66000]",
      {node("scan", "cumsum", "'x'", "'axis': 0"),
       node("pool", "reduce_window", "'x'", "'combine': 'add', 'window': [66000]"),
       constant("ones", "f32", "1, 'shape': [66000]"), node("dot", "matmul", "'x', 'ones'"),
       node("head", "slice", "'x'", "'start': [0], 'stop': [1]"),
       node("rest", "slice", "'x'", "'start': [1], 'stop': [66000]"),
       constant("ids", "i32", "0, 'shape': [65999]"),
       node("slot", "scatter", "'head', 'ids', 'rest'",
            "'combine': 'add', 'inserted_window_dims': [0], 'scatter_dims_to_operand_dims': [0], "
            "'index_vector_dim': 1")},
      "'scan', 'pool', 'dot', 'slot'");
  const std::pair<Dims, double> cases[] = {
      {{255, 256}, 0}, {{256, 511}, 2}, {{511, 512}, 0}, {{65'536, 65'792}, 2}};
  for (const auto& [places, wanted] : cases) {
    for (const Tensor& sums : evaluate(graph, {big_and_ones(kCount, places)}))
      CHECK_EQ(gain(sums), wanted);
  }
}

TEST_CASE("scans run backwards and exclusively") {
  const Given x = {"f16", "[1, 2, 3]"};
  CHECK_EQ(run("cumsum", {x}, "'axis': 0, 'reverse': true, 'exclusive': true"), "f16[3] 5 3 0");
  CHECK_EQ(run("cummax", {x}, "'axis': 0, 'exclusive': true"), "f16[3] -inf 1 2");
  CHECK_EQ(run("cumprod", {kMatrix}, "'axis': 0"), "i32[2,3] 1 2 3 4 10 18");
}

TEST_CASE("sorts are stable, with equal zeros and NaN last") {
  const Given x = {"f32", "[0, 'nan', -0.0, 'inf', -1, 'nan']"};
  CHECK_EQ(run("sort", {x}), "f32[6] -1 0 -0 inf nan nan");
  CHECK_EQ(run("argsort", {x}, "'descending': true"), "i32[6] 1 5 3 0 2 4");
  CHECK_EQ(run("argmin", {x}, "'axis': 0, 'dtype': 'u8'"), "u8[] 1");
  CHECK_EQ(run("argmax", {kMatrix}, "'axis': 0, 'keepdims': true"), "i32[1,3] 1 1 1");
  const std::vector<Tensor> best = evaluate(
      make_graph(
          "", {constant("x", "i8", "[3, 7, -1, 7]"), node("['v', 'i']", "top_k", "'x'", "'k': 3")},
          "'v', 'i'"),
      {});
  CHECK_EQ(cat(show(best[0]), ", ", show(best[1])), "i8[3] 7 7 3, i32[3] 1 3 0");
}

TEST_CASE("dots fuse, widen and never give -0") {
  CHECK_EQ(
      run("matmul", {{"f32", "[-1, 1.000244140625]"}, {"f32", "[1.00048828125, 1.000244140625]"}}),
      "f32[] 5.9604645e-08");
  CHECK_EQ(run("matmul", {{"f32", "[-1e-30]"}, {"f32", "[1e-30]"}}), "f32[] 0");
  CHECK_EQ(run("matmul", {{"i8", "[100, 100]"}, {"i8", "[100, -1]"}}, "'dtype': 'i32'"),
           "i32[] 9900");
  CHECK_EQ(run("matmul", {{"i32", "[1, 10]"}, {"i32", "[[[1], [2]], [[3], [4]]]"}}),
           "i32[2,1] 21 43");
  CHECK_EQ(
      run("dot", {kMatrix, kMatrix},
          "'lhs_batch': [1], 'rhs_batch': [1], 'lhs_contracting': [0], 'rhs_contracting': [0]"),
      "i32[3] 17 29 45");
}

TEST_CASE("convolutions and windows") {
  const Given x = {"i32", "[[[1, 2, 3], [4, 5, 6]]]"};
  CHECK_EQ(run("conv", {x, {"i32", "[[[1, 10], [100, 1000]]]"}}), "i32[1,1,2] 5421 6532");
  CHECK_EQ(run("conv", {x, {"i32", "[[[1, 10]], [[2, 0]]]"}},
               "'groups': 2, 'padding': [[1, 0]], 'strides': [2]"),
           "i32[1,2,2] 10 32 0 10");
  CHECK_EQ(run("conv", {{"i32", "[[[1, 2]]]"}, {"i32", "[[[1, 10]]]"}}, "'input_dilation': [2]"),
           "i32[1,1,2] 1 20");
  CHECK_EQ(
      run("reduce_window", {kMatrix},
          "'combine': 'min', 'window': [1, 2], 'dilation': [1, 2], 'padding': [[0, 0], [1, 0]]"),
      "i32[2,2] 2 1 5 4");
}

void check_near(const Tensor& got, const std::vector<double>& wanted) {
  for (int64_t i = 0; i < std::ssize(wanted); ++i) {
    CHECK_LE(std::fabs(number_of(got.bits(i), got.type().dtype) - wanted[i]), 1e-6);
  }
}

TEST_CASE("composite ops are near their real values") {
  const Given x = {"f32", "[-1, 0, 2]"};
  const double sum = std::exp(-1) + 1 + std::exp(2);
  check_near(result_of("softmax", {x}), {std::exp(-1) / sum, 1 / sum, std::exp(2) / sum});
  check_near(result_of("log_softmax", {x}),
             {-1 - std::log(sum), -std::log(sum), 2 - std::log(sum)});
  check_near(result_of("silu", {x}), {-1 / (1 + std::exp(1)), 0, 2 / (1 + std::exp(-2))});
  check_near(result_of("gelu", {x}),
             {-0.5 * std::erfc(std::sqrt(0.5)), 0, std::erfc(-std::sqrt(2))});
  const double inner = std::sqrt(2 / M_PI) * (2 + 0.044715 * 8);
  check_near(result_of("gelu", {{"f64", "[2]"}}, "'approximate': true"), {1 + std::tanh(inner)});
  CHECK_EQ(run("layer_norm", {{"f16", "[1000, 1004]"}, {"f16", "[2, 3]"}, {"f16", "1"}},
               "'epsilon': 12"),
           "f16[2] 0 2.5");
  CHECK_EQ(run("rms_norm", {{"f32", "[1, 7]"}, {"f32", "[8, 16]"}}, "'epsilon': 39"),
           "f32[2] 1 14");
}

TEST_CASE("masks and infinities leave composite ops well defined") {
  const Tensor plain = result_of("softmax", {{"f32", "[0.3, 1e3, 999]"}});
  const Tensor padded = result_of("softmax", {{"f32", "[0.3, 1e3, 999, '-inf']"}});
  for (int64_t i = 0; i < 3; ++i) CHECK_EQ(padded.bits(i), plain.bits(i));
  CHECK_EQ(padded.bits(3), 0);
  const Given ends = {"f32", "['-inf', 'inf', 'nan']"};
  CHECK_EQ(run("silu", {ends}), "f32[3] -0 inf nan");
  CHECK_EQ(run("gelu", {ends}), "f32[3] -0 inf nan");
  CHECK_EQ(run("gelu", {ends}, "'approximate': true"), "f32[3] -0 inf nan");
}

}  // namespace
}  // namespace detc::test
