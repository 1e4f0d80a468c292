#include <doctest/doctest.h>

#include <sstream>

#include "common/aborts.h"
#include "common/graphs.h"
#include "frontend/ir/builder.h"
#include "frontend/ir/verify/graph.h"
#include "frontend/ir/verify/node.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// Of a text such as "f32[2,n+1] i32[]", where n is from 0 to 8.
std::vector<ValueType> types_of(const std::string& text) {
  std::vector<ValueType> types;
  std::istringstream words(text);
  for (std::string dtype, sizes; std::getline(words >> std::ws, dtype, '[');) {
    Shape& shape = types.emplace_back(parse_dtype(dtype).value(), Shape{}).shape;
    std::getline(words, sizes, ']');
    std::istringstream list(sizes);
    for (std::string size; std::getline(list, size, ',');) {
      shape.push_back(Size::of(Formula::parse(size), {.ranges = {{"n", {0, 8}}}}));
    }
  }
  return types;
}

struct Case {
  std::string result;
  Op op;
  std::string operands;
  Attributes attributes;
  /// How the broken rule starts. Empty for a valid node.
  std::string rule;
};

void check_cases(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    const std::vector<ValueType> types = types_of(each.operands);
    std::vector<const ValueType*> operands;
    operands.reserve(types.size());
    for (const ValueType& type : types) operands.push_back(&type);
    const std::string problem =
        verify({each.op, types_of(each.result)[0], {}, each.attributes}, operands);
    INFO(cat(each.result, ' ', each.op, ' ', each.operands, " gave: ", problem));
    CHECK((each.rule.empty() ? problem.empty() : problem.find(": " + each.rule) != problem.npos));
  }
}

using enum Op;

TEST_CASE("a rule about sizes is broken only if no run can meet it") {
  const SliceAttributes from_two{Shape(1, 2), Dims(1, 1)};
  check_cases({
      {"i64[]", Op::Size, "", SizeAttributes{}, ""},
      {"i32[]", Op::Size, "", SizeAttributes{}, "a size is an i64 scalar"},
      {"f32[n-8]", Input, "", InputAttributes{}, ""},
      {"f32[n-9]", Input, "", InputAttributes{}, "no size is negative"},
      {"f32[n]", Neg, "f32[8]", {}, "every operand has the result's shape"},
      {"f32[2,3]", Reshape, "f32[n]", {}, ""},
      {"f32[n+1]", Reshape, "f32[n]", {}, "a reshape keeps"},
      {"f32[6]", Slice, "f32[n]", from_two, ""},
      {"f32[n-1]", Slice, "f32[n]", from_two, "the slice lies within"},
  });
}

TEST_CASE("the rules of all nodes, and of those with no operand to follow") {
  const Tensor pair(TensorType{DType::F32, {2}});
  check_cases({
      {"f32[-1]", Input, "", InputAttributes{}, "no size is negative"},
      {"f32[2]", Neg, "f32[2]", AxisAttributes{}, "the attributes are of the op's kind"},
      {"f32[2]", Iota, "", {}, "the attributes are of the op's kind"},
      {"f32[2]", Add, "f32[2]", {}, "the op takes another number"},
      {"f32[2]", Constant, "", pair, ""},
      {"f32[3]", Constant, "", pair, "a constant has its tensor's type"},
      {"f32[2]", Iota, "", AxisAttributes{1}, "the axis is one of the result's"},
      {"u32[2,5]", Philox, "u64[2] u64[2] u64[2]", {}, ""},
      {"u32[10]", Philox, "u64[2] u64[2] u64[2]", {}, "the result is u32 [S, N]"},
      {"u32[2,5]", Philox, "u64[2] u64[2] i64[2]", {}, "the operands are u64 [S]"},
  });
}

TEST_CASE("the rules of elementwise nodes") {
  check_cases({
      {"f32[2]", Add, "f32[2] f32[1]", {}, "every operand has the result's shape"},
      {"f32[2]", Add, "f32[2] i32[2]", {}, "the operands have one dtype"},
      {"f16[2]", Select, "bool[2] f16[2] f16[2]", {}, ""},
      {"f16[2]", Select, "u8[2] f16[2] f16[2]", {}, "the condition is a bool"},
      {"u8[2]", Convert, "f64[2]", {}, ""},
      {"u8[2]", Bitcast, "f64[2]", {}, "a bitcast keeps the width"},
      {"i32[2]", Exp, "i32[2]", {}, "the op is defined on"},
      {"i32[2]", Pow, "i32[2] i32[2]", {}, ""},
      {"f32[2]", And, "f32[2] f32[2]", {}, "the op is defined on"},
      {"bool[2]", Add, "bool[2] bool[2]", {}, "the op is defined on"},
      {"bool[2]", Shl, "bool[2] bool[2]", {}, "the op is defined on"},
      {"f32[2]", Lt, "f32[2] f32[2]", {}, "the result has the dtype that the op gives"},
      {"f32[2]", Normal, "u32[2]", {}, ""},
      {"u32[2]", Normal, "u32[2]", {}, "the result has the dtype that the op gives"},
  });
}

TEST_CASE("the rules of views") {
  const CheckSpec range{"x", DType::I32, 0, 5};
  check_cases({
      {"i32[6]", Reshape, "f32[2,3]", {}, "a view keeps its operand's dtype"},
      {"f32[5]", Reshape, "f32[2,3]", {}, "a reshape keeps the number"},
      {"f32[3,3]", Transpose, "f32[2,3]", AxesAttributes{{1, 1}}, "the axes are a permutation"},
      {"f32[2,3]", Transpose, "f32[2,3]", AxesAttributes{{1, 0}}, "result axis i is"},
      {"f32[3,4]", Broadcast, "f32[1,3]", AxesAttributes{{1, 0}}, ""},
      {"f32[3,4]", Broadcast, "f32[3,3]", AxesAttributes{{0, 0}}, "each axis of the operand has"},
      {"f32[3,4]", Broadcast, "f32[3]", AxesAttributes{{1}}, "an axis of the operand has"},
      {"f32[3]", Slice, "f32[6]", SliceAttributes{{1}, {2}}, ""},
      {"f32[3]", Slice, "f32[6]", SliceAttributes{{2}, {2}}, "the slice lies within"},
      {"f32[3]", Slice, "f32[6]", SliceAttributes{{2}, {0}}, "each axis has a size, a start"},
      {"f32[3]", Reverse, "f32[3]", AxesAttributes{{1}}, "the axes are different ones"},
      {"f32[2,3]", Window, "f32[7]", WindowAttributes{{2}, {2}}, ""},
      {"f32[2,3]", Window, "f32[6]", WindowAttributes{{2}, {2}}, "every window lies within"},
      {"f32[6]", Window, "f32[7]", WindowAttributes{{2}, {2}}, "the result has twice"},
      {"f32[2,3]", Window, "f32[7]", WindowAttributes{{2}, {0}}, "each axis has a positive"},
      {"f32[2,5]", Concat, "f32[2,2] f32[2,3]", AxisAttributes{1}, ""},
      {"f32[2,5]", Concat, "f32[2,2] f32[1,3]", AxisAttributes{1}, "the parts have the result's"},
      {"f32[2,6]", Concat, "f32[2,2] f32[2,3]", AxisAttributes{1}, "the parts' sizes add up"},
      {"f32[5]", Pad, "f32[3] f32[1]", PadAttributes{{1}, {0}}, "the padding is a scalar"},
      {"f32[5]", Pad, "f32[3] f32[]", PadAttributes{{1}, {-1}}, "each axis has a size, a low"},
      {"i32[2]", Check, "i32[2] bool[2]", range, ""},
      {"i64[2]", Check, "i64[2]", range, "the range holds an integer"},
      {"i32[2]", Check, "i32[2] bool[]", range, "`where` is a bool"},
      {"f32[4]", DynamicUpdateSlice, "f32[4] f32[2] u8[]", {}, ""},
      {"f32[4]", DynamicUpdateSlice, "f32[4] f32[5] u8[]", {}, "the update has"},
      {"f32[4]", DynamicUpdateSlice, "f32[4] f32[2] f32[]", {}, "the starts are integer scalars"},
  });
}

TEST_CASE("the rules of gathers and scatters") {
  const Indexing rows{{0}, {0}, {8}, {-1, 1}};
  const ScatterAttributes to_slots{{{0, 1}, {1}, {8}, {0, -1, 2}}};
  check_cases({
      {"f32[3,4]", Gather, "f32[9,4] i32[3]", rows, ""},
      {"f32[3,4]", Gather, "f32[8,4] i32[3]", rows, "the limits keep every position"},
      {"f32[3,5]", Gather, "f32[9,4] i32[3]", rows, "the limits keep every position"},
      {"f32[3,4]", Gather, "f32[9,4] i32[2]", rows, "the starts have one integer dtype"},
      {"f32[3,4]", Gather, "f32[9,4] i32[3] i32[3]", rows, "each tensor of starts"},
      {"f32[3]", Gather, "f32[9,4] i32[3]", rows, "each axis of the operand follows"},
      {"f32[3,3]", Gather, "f32[9] i32[3,3]", Indexing{{1, 0}, {0}, {8}, {-1}}, "the index axes"},
      {"f32[9,4]", Scatter, "f32[9,4] f32[3,4] i32[3]", ScatterAttributes{rows}, ""},
      {"f32[9,4]", Scatter, "f32[9,4] f16[3,4] i32[3]", ScatterAttributes{rows},
       "the operand, the"},
      {"f32[9,4]", Scatter, "f32[9,4] f32[3,4] i32[3]", ScatterAttributes{rows, Combine::Moments},
       "only a reduction takes moments"},
      {"f32[36]", RowScatter, "f32[1,9,4] f32[1,3,4] u32[1,3] i32[1,3]", to_slots, ""},
      {"f32[35]", RowScatter, "f32[1,9,4] f32[1,3,4] u32[1,3]", to_slots, "the result has the"},
      {"f32[36]", RowScatter, "f32[1,9,4] f32[1,3,2] u32[1,3]", to_slots, "the operand and the"},
      {"f32[36]", RowScatter, "f32[1,9,4] f32[1,3,4] i32[1,3]", to_slots, "the slots are unsigned"},
      {"f32[36]", RowScatter, "f32[1,9,4] f32[1,3,4] u32[1,3] i64[1,3]", to_slots, "the order of"},
      {"f32[32]", RowScatter, "f32[1,8,4] f32[1,3,4] u32[1,3]", to_slots, "update (b, n) goes"},
  });
}

TEST_CASE("the rules of reductions, scans and sorts") {
  const auto moments = [](int64_t axis, const MomentCounts& counts) {
    return ReduceAttributes{{axis}, Combine::Moments, Order::Lanes, counts};
  };
  check_cases({
      {"f32[2]", Reduce, "f32[2,3]", ReduceAttributes{{1}}, ""},
      {"f32[3]", Reduce, "f32[2,3]", ReduceAttributes{{1}}, "the result has the axes that are"},
      {"f32[]", Reduce, "f32[2,3]", ReduceAttributes{{1, 0}}, "the axes ascend"},
      {"f16[2]", Reduce, "f16[2,3]", ReduceAttributes{{1}}, "the operand and the result have"},
      {"f32[]", Reduce, "f32[3]", ReduceAttributes{{0}, Combine::Set}, "only a scatter takes"},
      {"f32[]", Reduce, "f32[3]", ReduceAttributes{.axes = {0}, .counts = {3}},
       "only moments have"},
      {"i32[]", Reduce, "i32[3]", moments(0, {3}), "moments are of floats"},
      {"f32[]", Reduce, "f32[3]", moments(0, {4}), "the terms stand for"},
      {"f32[]", Reduce, "f32[3] f32[3]", moments(0, {2049, 1024}), ""},
      {"f32[]", Reduce, "f32[3] f32[2]", moments(0, {2049, 1024}), "the means and the squares"},
      {"f32[2,1,3,1]", Reduce, "f32[1,3,1024,1]", moments(2, {2049, 1, true}), ""},
      {"f32[2,1,3,1]", Reduce, "f32[1,3,512,1]", moments(2, {2049, 1, true}), "the operands of"},
      {"f16[3]", Scan, "f16[3]", ScanAttributes{}, "a scan is never on a half"},
      {"f32[3]", Scan, "f32[3]", ScanAttributes{1}, "the axis is one of the operand's"},
      {"f32[3]", Scan, "f32[3]", ScanAttributes{0, Combine::Set}, "a scan takes the combiners"},
      {"u8[2]", ArgMin, "f16[2,3]", AxisAttributes{1}, ""},
      {"u8[2]", ArgMax, "f16[2,0]", AxisAttributes{1}, "the axis is one of the operand's, and not"},
      {"f32[2]", ArgMax, "f16[2,3]", AxisAttributes{1}, "indices are integers"},
      {"i32[2]", ArgSort, "f32[3]", SortAttributes{}, "the result has the operand's shape"},
      {"i32[3]", ArgSort, "i32[3]", SortAttributes{.key_bits = 4}, "`key_bits` are bits"},
      {"i32[2,2]", TopK, "f32[2,3]", {}, ""},
      {"i32[2,4]", TopK, "f32[2,3]", {}, "the result has the operand's shape, with"},
      {"i64[2,2]", TopK, "f32[2,3]", {}, "the indices are i32"},
  });
}

TEST_CASE("the rules of dots and attention") {
  const DotAttributes portable, sm80{Profile::Sm80};
  const AttentionAttributes plain;
  const std::string qkv = "f32[1,4,3,8] f32[1,2,5,8] f32[1,2,5,6]";
  check_cases({
      {"f32[1,2,4]", Dot, "f16[1,2,3] f16[1,3,4]", sm80, ""},
      {"f32[1,2,4]", Dot, "f32[1,2,3] f32[1,2,4]", portable, "[B, M, K] and [B, K, N]"},
      {"f32[1,2,4]", Dot, "f16[1,2,3] bf16[1,3,4]", sm80, "the operands have one dtype"},
      {"f32[1,2,4]", Dot, "f16[1,2,3] f16[1,3,4]", portable, "the operands are halves exactly"},
      {"f16[1,2,4]", Dot, "f16[1,2,3] f16[1,3,4]", sm80, "the result has the dtype"},
      {"bf16[3,24]", Attention, qkv + " bool[1,1,3,5]", plain, ""},
      {"f32[3,24]", Attention, qkv + " bool[1,2,3,5]", plain, "the mask is a bool"},
      {"f32[3,25]", Attention, qkv, plain, "the result has the elements"},
      {"i32[3,24]", Attention, qkv, plain, "q, k and v have one float dtype"},
      {"f32[3,24]", Attention, qkv, AttentionAttributes{.profile = Profile::Sm90},
       "the operands are"},
      {"f32[3,24]", Attention, qkv, AttentionAttributes{.perm = {0, 1, 3, 2}}, "`perm` is"},
      {"f32[3,24]", Attention, "f32[1,4,3,8] f32[1,3,5,8] f32[1,3,5,6]", plain, "q, k and v are"},
  });
}

TEST_CASE("a builder aborts on an invalid node, and prints it with the rule") {
  Builder builder;
  const Value a = builder.input({"a", {DType::F32, {4}}}), b = builder.iota({DType::I32, {4}}, 0);
  CHECK_EQ(abort_message([&] { builder.add(Add, a.type(), {a, a}); }), "");
  CHECK(abort_message([&] {
          builder.add(Add, a.type(), {a, b});
        }).ends_with("f32[4] add(f32[4], i32[4]): the operands have one dtype\n"));
}

/// The problem of %0 = a, %1 = b, y = %2 = add(%0, %1), after `damage`.
std::string after(void (*damage)(Graph&)) {
  Graph graph = make_graph("a f32[2] b f32[2]", {node("y", "add", "'a', 'b'")});
  damage(graph);
  return verify(graph);
}

TEST_CASE("the rules of a graph's nodes") {
  CHECK_EQ(after([](Graph&) {}), "");
  CHECK_EQ(after([](Graph& g) { g.nodes[2].operands[1] = 2; }),
           "%2: operands come before their users");
  CHECK_EQ(after([](Graph& g) { g.nodes[2].op = Xor; }),
           "%2 = f32[2] xor(f32[2], f32[2]): the op is defined on its operands' dtype");
  CHECK_EQ(after([](Graph& g) { g.inputs.pop_back(); }),
           "%1: an input is listed, with its node's type");
  CHECK_EQ(after([](Graph& g) { g.nodes[1] = g.nodes[0]; }), "%1: an input has one node at most");
}

TEST_CASE("the rules of a graph's inputs and outputs") {
  CHECK_EQ(after([](Graph& g) { g.inputs[1].name = "a"; }),
           R"(input "a": inputs have different names)");
  CHECK_EQ(after([](Graph& g) { g.results.clear(); }), "each output has one result");
  CHECK_EQ(after([](Graph& g) { g.outputs[0].type.shape = {1, 2}; }),
           R"(output "y": its result is a node of its type)");
  const char* bad_alias =
      R"(output "y": its alias is an input of its type, which no other output has)";
  CHECK_EQ(after([](Graph& g) { g.outputs[0].alias = "a"; }), "");
  CHECK_EQ(after([](Graph& g) { g.outputs[0].alias = "c"; }), bad_alias);
  CHECK_EQ(after([](Graph& g) {
             g.outputs.assign(2, {"y", g.inputs[0].type, "a"});
             g.results.push_back(2);
           }),
           bad_alias);
}

TEST_CASE("the rules of the check state") {
  Builder builder;
  const Value state = builder.input({kCheckState, {DType::U64, {1}}});
  builder.output(kCheckState, state, kCheckState);
  Graph graph = std::move(builder).finish();
  CHECK_EQ(verify(graph), "there is a check state exactly if there are lowered checks");
  graph.checks.resize(2);
  CHECK(verify(graph).ends_with("with a u64 for each check"));
  graph.checks.resize(1);
  CHECK_EQ(verify(graph), "");
  graph.nodes.push_back({Check, {DType::U64, {1}}, {0}, CheckSpec{"x", DType::U64}});
  CHECK_EQ(verify(graph), "%1: no check is left once checks are lowered");
}

}  // namespace
}  // namespace detc::test
