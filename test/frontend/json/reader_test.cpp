#include "frontend/json/reader.h"

#include <doctest/doctest.h>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "support/error.h"
#include "support/files.h"
#include "tensor/safetensors.h"

namespace detc::test {
namespace {

template <class Read>
std::string report_of(const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::BadInput);
    return error.report();
  }
  return "accepted";
}

std::string refusal(std::string_view json, const DimValues& dims = {}) {
  return report_of([&] { graph_of(json, {dims}); });
}

void check_says(const std::string& report, std::string_view part) {
  CHECK_MESSAGE(report.find(part) != std::string::npos, report,
                "\nshould say: ", std::string(part));
}

void check_node(std::string_view op, std::string_view inputs, std::string_view attributes,
                std::string_view part) {
  const std::string report =
      refusal(graph_text("x f32[4,3] ids i32[4] none f32[0] flags bool[4] h f16[]",
                         {node("y", op, inputs, attributes)}));
  check_says(report, "graph.json: /nodes/0 (\"y\"): error: ");
  check_says(report, part);
}

std::string value_of(const Graph& graph) { return show(evaluate(graph, {})[0]); }

std::string constant_text(std::string_view members) {
  return cat("{'constants': [{'name': 'y', ", members, "}], 'outputs': ['y']}");
}

TEST_CASE("an error gives the file, the path, the node, the cause, the operands and a hint") {
  CHECK_EQ(refusal(graph_text("hidden f32[32,128] weights f32[10,128]",
                              {node("y", "matmul", "'hidden', 'weights'")})),
           "graph.json: /nodes/0 (\"y\"): error: matmul inner sizes differ: 128 and 10\n"
           "  left   \"hidden\"   f32[32,128]\n"
           "  right  \"weights\"  f32[10,128]\n"
           "  hint: transposing \"weights\" gives f32[128,10], which fits");
}

TEST_CASE("only a product with a wider signed result mixes u8 and i8") {
  const auto mixed = [](std::string_view op, std::string_view attributes) {
    return refusal(graph_text("a u8[4,4] b i8[4,4]", {node("y", op, "'a', 'b'", attributes)}));
  };
  check_says(mixed("matmul", ""), "needs a wider signed \"dtype\"");
  check_says(mixed("conv", "'dtype': 'u32'"), "needs a wider signed \"dtype\"");
  check_says(mixed("add", ""), "mixes the dtypes u8 and i8");
}

TEST_CASE("a misspelt name gets the nearest") {
  check_node("sofmax", "'x'", "", "did you mean \"softmax\"?");
  check_node("sum", "'x'", "'keepdim': true", "did you mean \"keepdims\"?");
  check_node("sum", "'x'", "'colour': 1", "which takes: name, op, inputs, axes, keepdims");
  check_node("neg", "'isd'", "", "did you mean \"ids\"?");
  check_says(refusal("{'output': []}"), "did you mean \"outputs\"?");
}

TEST_CASE("a node that does not fit its op is refused") {
  check_node("attention", "'x'", "", "takes 3 or 4 inputs (q, k, v, mask), and has 1");
  check_node("add", "'x'", "", "add takes 2 inputs (a, b), and has 1");
  check_node("rng_bits", "", "'shape': [2]",
             "takes 1 to 3 inputs (seed, offset, stream), and has 0");
  check_node("rng_bits", "'x'", "'shape': [2]", "needs an integer dtype for \"seed\"");
  check_node("rng_bits", "1, 'ids'", "'shape': [2]", "does not broadcast to []");
  check_node("rng_bits", "1", "'shape': [2], 'subsequence': -1", "from 0 to 2^64 - 1, not -1");
  check_node("add", "'x', 'ids'", "", "mixes the dtypes f32 and i32");
  check_node("add", "'x', 'none'", "", "do not broadcast");
  check_node("add", "'flags', 'flags'", "", "needs a number dtype");
  check_node("take", "'x', 'x'", "", "needs an integer dtype for \"indices\"");
  check_node("take", "'none', 'ids'", "", "no elements to take");
  check_node("cumsum", "'x'", "", "needs the attribute \"axis\"");
  check_node("cumsum", "'x'", "'axis': 0.5", "needs a whole number, not 0.5");
  check_node("sum", "'x'", "'axes': [-3]", "the axis -3, which is out of range for rank 2");
  check_node("sum", "'x'", "'axes': [1, -1]", "the axis 1 twice");
  check_node("reshape", "'x'", "'shape': [5, -1]", "cannot put 12 elements");
  check_node("pad", "'x', 0", "'low': [-5, 0], 'high': [0, 0]", "negative size -1");
  check_node("argmax", "'none'", "'axis': 0", "no element to pick");
  check_node("top_k", "'x'", "'k': 1", "one name per result of top_k: 2, not 1");
  check_node("bitcast", "'x'", "'dtype': 'i64'", "equal widths");
  check_node("matmul", "'ids', 'ids'", "'dtype': 'f64'", "a wider dtype of its kind");
  check_node("gather", "'x', 'ids'",
             "'index_vector_dim': 1, 'slice_sizes': [1, 3], 'start_index_map': [0]",
             "\"offset_dims\" needs an entry");
}

TEST_CASE("a literal must fit the dtype that its place gives it") {
  check_node("mul", "'ids', 0.5", "", "i32 cannot hold 0.5");
  check_node("mul", "'ids', 2147483648", "", "from -2147483648 to 2147483647");
  check_node("mul", "'h', 1e9", "", "f16 cannot hold 1000000000");
  check_node("mul", "'ids', {'value': 'nan'}", "", "i32 cannot hold nan");
  check_node("mul", "'x', {'value': 1, 'dtype': 'f64'}", "", "mixes the dtypes");
  check_node("select", "'flags', 1, 0", "", "no other input tells the dtype");
  CHECK_EQ(value_of(make_graph(
               "", {node("y", "select", "false, 1, {'value': '-inf', 'dtype': 'f16'}")})),
           "f16[] -inf");
}

TEST_CASE("graphs past the limits are refused") {
  check_node("broadcast", "'h'", "'shape': [1e12, 1e12]", "too large");
  check_node("broadcast", "'h'", "'shape': [0, 1e12, 1e12]", "too large");
  check_node("broadcast", "'h'", "'shape': [1e30]", "past the limit");
  check_node("broadcast", "'h'", "'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1]", "the limit is 8");
  check_node("pad", "'x', 0", "'low': [0, 0], 'high': [0, 0], 'interior': [1e12, 1e12]",
             "too large");
  check_says(refusal(std::string(100'000, '[')), "deeper than the limit of 64");
}

TEST_CASE("faults in the JSON get their line and cause") {
  check_says(refusal("{\n'outputs': ['x',\n]}"),
             "graph.json: line 3, column 1: error: a trailing comma");
  check_says(refusal("{'outputs': [], // why\n}"), "line 2, column 1: error: a trailing comma");
  check_says(refusal("{'name': 'a',\n 'name': 'b'}"),
             "line 2, column 7: error: duplicate key \"name\"");
  check_says(refusal("{\n'value': NaN}"), "line 2, column 10: error: bare NaN");
  check_says(refusal("[-Infinity]"), "bare Infinity");
  check_says(refusal("[True]"), "write true");
  check_says(refusal("{outputs: []}"), "unexpected text \"outputs\"");
  check_says(refusal("[1e999]"), "overflow");
  check_says(refusal("\xFF\xFE{"), "save it as UTF-8");
  check_says(refusal(""), "unexpected end of input");
  check_says(refusal("[1]"), "must be a JSON object");
  check_says(refusal("{'format': 2, 'novelty': 1}"), "has format 2");
}

TEST_CASE("a graph as people save it equals a clean one") {
  const Graph saved = graph_of(
      "\xEF\xBB\xBF// A comment.\r\n{'$schema': 's', 'doc': 'd', 'format': 1.0, /* another */\r\n"
      "'inputs': [{'name': 'größe', 'dtype': 'Float32', 'shape': [4.0, 1e1], 'doc': 'd'}],\r\n"
      "'outputs': [{'name': 'größe'}]}\r\n");
  CHECK_EQ(to_string(saved), to_string(make_graph("größe f32[4,10]", {}, "'größe'")));
}

TEST_CASE("named dimensions have defaults and overrides") {
  const std::string text =
      "{'dims': {'rows': 4}, 'inputs': [{'name': 'x', 'dtype': 'i32', 'shape': ['rows', 'cols'], "
      "'range': [0, 'rows']}], 'outputs': ['x']}";
  CHECK_EQ(to_string(graph_of(text, {.fixed = {{"cols", 2}}}).inputs[0].type), "i32[4,2]");
  const Graph graph = graph_of(text, {.fixed = {{"cols", 2}, {"rows", 7}}});
  CHECK(graph.dims == DimValues{{"cols", 2}, {"rows", 7}});
  CHECK(graph.inputs[0].range == ValueRange{0, 7});
  check_says(refusal(text), "\"cols\" has no value: set it with --dim");
  check_says(refusal(text, {{"cols", 2}, {"row", 1}}), "no such dimension; did you mean \"rows\"?");
  check_says(refusal(text, {{"cols", -1}}), "must be from 0");
  check_says(refusal(text, {{"cols", 2}, {"rows", 0}}), "accepted");
  check_says(refusal("{'inputs': [{'name': 'x', 'dtype': 'u8', 'shape': [], 'range': [-4, 0]}], "
                     "'outputs': ['x']}"),
             "holds no u8");
}

TEST_CASE("constants are filled, flat or nested, and exact") {
  const auto read = [](std::string_view members) {
    return value_of(graph_of(constant_text(members)));
  };
  CHECK_EQ(read("'dtype': 'f32', 'shape': [2], 'value': -0"), "f32[2] -0 -0");
  CHECK_EQ(read("'dtype': 'f16', 'shape': [2, 2], 'value': ['nan', 'inf', '-inf', 0.5]"),
           "f16[2,2] nan inf -inf 0.5");
  CHECK_EQ(read("'dtype': 'bool', 'value': [[true], [false]]"), "bool[2,1] true false");
  CHECK_EQ(read("'dtype': 'u64', 'value': [18446744073709551615, 9007199254740993.0]"),
           "u64[2] 18446744073709551615 9007199254740993");
  check_says(refusal(constant_text("'dtype': 'i64', 'value': -9223372036854775809")),
             "cannot hold");
  check_says(refusal(constant_text("'dtype': 'f32', 'value': [[1, 2], [3]]")), "ragged");
  check_says(refusal(constant_text("'dtype': 'f32', 'shape': [3], 'value': [1]")),
             "has 1 elements");
  check_says(refusal(constant_text("'dtype': 'f32', 'shape': [2, 1], 'value': [[1, 2]]")),
             "nested as [1, 2]");
}

TEST_CASE("constants come from files beside the graph, sharded or not") {
  const std::filesystem::path folder = "reader_test_files";
  std::filesystem::create_directories(folder / "model");
  const std::vector<NamedTensor> tensors = {{"proj.weight", tensor_of({DType::F32, {2}}, {1, 2})}};
  write_safetensors(folder / "model/one.safetensors", tensors);
  write_file(
      folder / "model/all.safetensors.index.json",
      R"({"weight_map": {"proj.weight": "one.safetensors", "unused": "absent.safetensors"}})");
  const auto load = [&](std::string_view members) {
    write_file(folder / "graph.json",
               cat(R"({"outputs": ["y"], "constants": [{"name": "y", )", members, "}]}"));
    return read_graph(folder / "graph.json");
  };
  const auto refused = [&](std::string_view members) { return report_of([&] { load(members); }); };

  const LoadedGraph sharded =
      load(R"("file": "model/all.safetensors.index.json", "key": "proj.weight")");
  CHECK_EQ(value_of(sharded.graph), "f32[2] 1 2");
  CHECK_EQ(sharded.files.size(), 2);
  CHECK(sharded.files.at("model/one.safetensors") == folder / "model/one.safetensors");
  check_says(refused(R"("file": "model/one.safetensors", "key": "proj.weigth")"),
             "did you mean \"proj.weight\"?");
  check_says(refused(R"("file": "model/one.safetensors", "key": "proj.weight", "dtype": "f16")"),
             "declares f16[2], and \"model/one.safetensors\" holds f32[2]");
  check_says(refused(R"("file": "absent.npy")"),
             "/constants/0 (\"y\"): error: reader_test_files/absent.npy");
  check_says(refused(R"("file": "model.pt")"), "is not a .safetensors");
  std::filesystem::remove_all(folder);
}

TEST_CASE("names are unique, and an alias is an input of the output's type") {
  const auto with_outputs = [](std::string_view outputs) {
    return graph_text("k f32[2] i i32[2]", {node("y", "neg", "'k'"), node("z", "abs", "'k'")},
                      outputs);
  };
  CHECK(graph_of(with_outputs("{'name': 'y', 'alias': 'k'}")).outputs[0].alias == "k");
  check_says(refusal(with_outputs("{'name': 'y', 'alias': 'i'}")), "its alias \"i\" is i32[2]");
  check_says(refusal(with_outputs("{'name': 'y', 'alias': 'z'}")), "is not an input");
  check_says(refusal(with_outputs("{'name': 'y', 'alias': 'k'}, {'name': 'z', 'alias': 'k'}")),
             "already another output's");
  check_says(refusal(with_outputs("'y', 'y'")), "/outputs/1: error: \"y\" is an output twice");
  check_says(refusal(graph_text("y f32[]", {node("y", "neg", "'y'")})),
             "already used at /inputs/0");
}

TEST_CASE("nodes come in any order, in chains of any length, but not in cycles") {
  constexpr int kLength = 100'000;
  std::vector<std::string> nodes;
  for (int i = kLength; i > 0; --i)
    nodes.push_back(node(cat('n', i), "add", cat("'n", i - 1, "', 1")));
  nodes.push_back(constant("n0", "i32", "0"));
  CHECK_EQ(value_of(make_graph("", nodes, cat("'n", kLength, '\''))), "i32[] 100000");
  check_says(refusal(graph_text(
                 "", {node("y", "neg", "'a'"), node("a", "neg", "'b'"), node("b", "neg", "'a'")})),
             R"(cycle: "a" needs "b" needs "a")");
}

}  // namespace
}  // namespace detc::test
