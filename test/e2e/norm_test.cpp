#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "backend/emit/speculation.h"
#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"
#include "opt/pipeline.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph norm(const std::string& op, const std::string& type) {
  return make_graph("x " + type, {node("y", op, op == "rms_norm" ? "'x', 1" : "'x', 1, 0")});
}

double largest(DType dtype) { return number_of(identity_bits(Combine::Min, dtype) - 1, dtype); }

/// Rows 1 to 4, and the last, overflow: in their squares, their offsets or their sum.
Tensor with_huge_rows(const TensorType& type) {
  Tensor x = seeded_tensor(type, 5, Values::Ordinary);
  const int64_t rows = type.shape[0], length = type.shape[1];
  const double top = largest(type.dtype);
  for (int64_t i = 0; i < length; ++i) {
    const auto set = [&](int64_t row, double number) {
      x.set_bits(row * length + i, bits_of(number, type.dtype));
    };
    const double drawn = number_of(x.bits(i), type.dtype);
    set(1, drawn * 4 * std::sqrt(top));
    set(2, i == 0 ? -top : top);
    set(3, top / 2 + drawn * (top / 8));
    set(4, top / 3);
    set(rows - 1, i == length - 1 ? 2 * std::sqrt(top) : drawn);
  }
  return x;
}

double largest_error(const Tensor& x, const Tensor& y, bool centred) {
  const auto [dtype, shape] = x.type();
  double error = 0;
  for (int64_t first = 0; first < x.type().elements(); first += shape[1]) {
    // Shifted by an element, the sums are exact for a row of equal ones.
    const long double shift = centred ? number_of(x.bits(first), dtype) : 0;
    const auto at = [&](int64_t i) { return number_of(x.bits(first + i), dtype) - shift; };
    long double mean = 0, square = 0;
    for (int64_t i = 0; centred && i < shape[1]; ++i) mean += at(i) / shape[1];
    for (int64_t i = 0; i < shape[1]; ++i) square += (at(i) - mean) * (at(i) - mean) / shape[1];
    for (int64_t i = 0; i < shape[1]; ++i) {
      const auto wanted = double((at(i) - mean) / std::sqrt(square + 1e-5L));
      const double off = std::abs(number_of(y.bits(first + i), dtype) - wanted);
      error = std::isnan(off) ? INFINITY : std::max(error, off / (1 + std::abs(wanted)));
    }
  }
  return error;
}

/// For each kernel that speculates, the reductions that its usual rows take.
std::string usual_reductions(const Graph& graph) {
  const Pipeline pipeline;
  std::vector<int64_t> counts;
  for (const Kernel& kernel : pipeline.lower(pipeline.optimize(graph), Device::Gpu).kernels) {
    if (const std::optional<Kernel> usual = usual_case(kernel)) {
      counts.push_back(std::ranges::count(usual->exprs, Expr::Kind::Reduce, &Expr::kind));
    }
  }
  return join(counts);
}

TEST_CASE("a norm is right up to the largest finite numbers") {
  for (const std::string op : {"layer_norm", "rms_norm"}) {
    for (const auto& [dtype, bound] :
         {std::pair{"f32", 2e-6}, {"f64", 4e-15}, {"bf16", 4e-3}, {"f16", 5e-4}}) {
      for (const int length : {3, 100, 1500}) {
        const Graph graph = norm(op, cat(dtype, "[6,", length, ']'));
        CAPTURE(cat(op, ' ', graph.inputs[0].type));
        const Tensor x = with_huge_rows(graph.inputs[0].type);
        CHECK(largest_error(x, evaluate(graph, {x})[0], op == "layer_norm") < bound);
      }
    }
  }
}

TEST_CASE("rows that do not overflow take a norm's plain steps") {
  const std::string rows = "'axes': [1], 'keepdims': true";
  for (const bool centred : {false, true}) {
    const Graph plain =
        make_graph("x f32[6,40]", {node("m", "mean", "'x'", rows),
                                   node("d", "sub", centred ? "'x', 'm'" : "'x', 0"),
                                   node("q", "mul", "'d', 'd'"), node("v", "mean", "'q'", rows),
                                   node("e", "add", "'v', 1e-5"), node("s", "sqrt", "'e'"),
                                   node("r", "div", "1, 's'"), node("y", "mul", "'d', 'r'")});
    Tensor x = seeded_tensor(plain.inputs[0].type, 1, Values::Ordinary);
    for (const auto& [place, number] :
         {std::pair{3, 1.8e19}, {50, INFINITY}, {90, NAN}, {130, -INFINITY}, {170, 1e-42}}) {
      x.set_bits(place, bits_of(number, DType::F32));
    }
    const Graph graph = norm(centred ? "layer_norm" : "rms_norm", "f32[6,40]");
    CHECK(first_difference(evaluate(graph, {x}), evaluate(plain, {x})) == "");
  }
}

TEST_CASE("rows that overflow have the interpreter's bits in every schedule") {
  for (const std::string type : {"f32[700,3]", "f32[70,45]", "bf16[600,120]", "f64[6,1100]",
                                 "f32[6,16500]", "f32[20000,4]"}) {
    CAPTURE(type);
    const Graph graph = make_graph(
        "x " + type, {node("y", "layer_norm", "'x', 1, 0"), node("z", "rms_norm", "'x', 1")},
        "'y', 'z'");
    CHECK(disagreement(graph, {with_huge_rows(graph.inputs[0].type)}) == "");
  }
}

TEST_CASE("a kernel speculates only on a row's test that spares it a reduction") {
  CHECK(usual_reductions(norm("layer_norm", "f32[9,300]")) == "2");
  CHECK(usual_reductions(norm("rms_norm", "bf16[9,300]")) == "1");
  CHECK(usual_reductions(norm("rms_norm", "f32[9,20000]")) == "0, 0");
  CHECK(usual_reductions(norm("layer_norm", "f16[9,300]")) == "");
  CHECK(CompiledGraph(norm("layer_norm", "f32[9,300]")).plan().launches.size() == 1);

  const auto choice = [](const std::string& operands) {
    const std::string rows = "'axes': [1], 'keepdims': true";
    return make_graph("x f32[70,33]",
                      {node("s", "sum", "'x'", rows), node("m", "reduce_max", "'x'", rows),
                       node("row", "is_finite", "'s'"), node("each", "is_finite", "'x'"),
                       node("c", "select", operands), node("y", "sub", "'x', 'c'")});
  };
  CHECK(usual_reductions(choice("'row', 's', 'm'")) == "1");
  CHECK(usual_reductions(choice("'row', 'm', 's'")) == "");
  CHECK(usual_reductions(choice("'each', 's', 'm'")) == "");
  CHECK(disagreement(choice("'row', 's', 'm'")) == "");
}

}  // namespace
}  // namespace detc::test
