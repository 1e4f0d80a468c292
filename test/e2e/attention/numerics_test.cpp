#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "e2e/attention/problem.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/views.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"

// These run the interpreter, whose bits kernels_test.cpp holds every kernel to.
namespace detc::test {
namespace {

std::vector<Tensor> inputs_of(const Problem& problem) {
  return seeded_inputs(problem.graph(), 5, Values::Ordinary);
}

Tensor result_of(const Problem& problem, const std::vector<Tensor>& inputs) {
  return evaluate(problem.graph(), inputs)[0];
}

long double at(const Tensor& x, int64_t i) { return number_of(x.bits(i), x.type().dtype); }

/// x[start:stop] on one axis.
Tensor part(const Tensor& x, int axis, int64_t start, int64_t stop) {
  TensorType type = x.type();
  type.shape[axis] = stop - start;
  Tensor result(type);
  const Dims strides = strides_of(x.type().shape);
  interpreter::for_each_position(type.shape, [&](int64_t i, const Dims& position) {
    int64_t source = start * strides[axis];
    for (size_t a = 0; a < position.size(); ++a) source += position[a] * strides[a];
    result.set_bits(i, x.bits(source));
  });
  return result;
}

/// The largest error against the textbook formula, for a problem with no mask.
double worst_error(const Problem& p) {
  const std::vector<Tensor> inputs = inputs_of(p);
  const Tensor got = result_of(p, inputs);
  long double worst = 0;
  interpreter::for_each_position({p.batch, p.heads, p.queries}, [&](int64_t row,
                                                                    const Dims& place) {
    const int64_t first = (place[0] * p.key_heads + place[1] / (p.heads / p.key_heads)) * p.keys;
    long double total = 0;
    std::vector<long double> sums(p.columns);
    for (int64_t key = first; key < first + (p.causal ? place[2] + 1 : p.keys); ++key) {
      long double score = 0;
      for (int64_t d = 0; d < p.depth; ++d) {
        score += at(inputs[0], row * p.depth + d) * at(inputs[1], key * p.depth + d);
      }
      const long double weight = std::exp(score / std::sqrt(static_cast<long double>(p.depth)));
      total += weight;
      for (int64_t c = 0; c < p.columns; ++c)
        sums[c] += weight * at(inputs[2], key * p.columns + c);
    }
    for (int64_t c = 0; c < p.columns; ++c) {
      const long double error = std::fabs(at(got, row * p.columns + c) - sums[c] / total);
      if (!(error <= worst) && !std::isnan(worst)) worst = error;
    }
  });
  return double(worst);
}

TEST_CASE("attention is accurate in every dtype and profile") {
  // Values lie in [-2, 2), so an ULP of the largest results is the dtype's epsilon.
  for (const Problem& problem :
       {Problem{1, 4, 2, 70, 70, 32, 8, "", true}, Problem{2, 1, 1, 1, 3000, 16, 8}}) {
    CHECK(worst_error(problem.in("f64")) < 8 * 0x1p-52);
    CHECK(worst_error(problem) < 8 * 0x1p-23);
    CHECK(worst_error(problem.in("f16")) < 0.51 * 0x1p-10);
    CHECK(worst_error(problem.in("bf16")) < 0.51 * 0x1p-7);
    CHECK(worst_error(problem.in("f16", Profile::Sm90)) < 0x1p-10);
    CHECK(worst_error(problem.in("bf16", Profile::Sm80)) < 0x1p-7);
  }
}

TEST_CASE("a row's bits depend neither on the batch nor on keys after its last") {
  for (const Problem& full : Problem{3, 2, 1, 5, 200, 6, 3, "[200]"}.in_all_profiles()) {
    std::vector<Tensor> inputs = inputs_of(full);
    for (const int64_t length : {1, 63, 64, 130}) {
      Problem alone = full;
      alone.batch = 1, alone.keys = length, alone.mask = "";
      const auto request = [&](int number, int64_t size) {
        return part(part(inputs[number], 0, 2, 3), 2, 0, size);
      };
      for (int64_t key = 0; key < full.keys; ++key) inputs[3].set_bits(key, key < length);
      CHECK(result_of(alone, {request(0, full.queries), request(1, length), request(2, length)}) ==
            part(result_of(full, inputs), 0, 2, 3));
    }
  }
}

TEST_CASE("a masked key contributes nothing, whatever it holds") {
  for (const Problem& problem : Problem{1, 1, 1, 3, 150, 4, 4, "[150]"}.in_all_profiles()) {
    std::vector<Tensor> inputs = inputs_of(problem);
    for (int64_t key = 0; key < problem.keys; ++key)
      inputs[3].set_bits(key, key % 3 != 0 && key / 64 != 1);
    const Tensor clean = result_of(problem, inputs);
    for (int64_t i = 0; i < inputs[1].type().elements(); ++i) {
      if (inputs[3].bits(i / 4) != 0) continue;
      inputs[1].set_bits(i, bits_of(i % 2 == 0 ? NAN : INFINITY, clean.type().dtype));
      inputs[2].set_bits(i, bits_of(i % 2 == 0 ? -INFINITY : NAN, clean.type().dtype));
    }
    CHECK(result_of(problem, inputs) == clean);
    inputs[3] = Tensor(inputs[3].type());
    CHECK(result_of(problem, inputs) == Tensor(clean.type()));
  }
}

TEST_CASE("a score of -inf has no weight, and +inf or NaN makes its row NaN") {
  const Problem problem{1, 1, 1, 1, 65, 1, 1};
  const auto with_scores = [&](double first_block, double last) {
    std::vector<double> keys(64, first_block), values(64, 5);
    keys.push_back(last);
    values.push_back(7);
    const TensorType type{DType::F32, {1, 1, 65, 1}};
    return show(result_of(problem, {tensor_of({DType::F32, {1, 1, 1, 1}}, {1}),
                                    tensor_of(type, keys), tensor_of(type, values)}));
  };
  CHECK(with_scores(-INFINITY, -1e30) == "f32[1,1,1,1] 7");
  CHECK(with_scores(1e30, -INFINITY) == "f32[1,1,1,1] 5");
  CHECK(with_scores(-INFINITY, -INFINITY) == "f32[1,1,1,1] 0");
  CHECK(with_scores(0, INFINITY) == "f32[1,1,1,1] nan");
  CHECK(with_scores(NAN, 1e30) == "f32[1,1,1,1] nan");
}

TEST_CASE("any size may be 0") {
  for (const Problem& empty : {Problem{0}, Problem{1, 0, 0}, Problem{1, 1, 1, 0},
                               Problem{1, 1, 1, 2, 0, 3, 3, "[0]"}, Problem{1, 1, 1, 2, 2, 2, 0}}) {
    const Tensor result = result_of(empty, inputs_of(empty));
    CHECK(result == Tensor({DType::F32, {empty.batch, empty.heads, empty.queries, empty.columns}}));
  }
  const Problem no_depth{1, 1, 1, 1, 2, 0, 1};
  std::vector<Tensor> inputs = inputs_of(no_depth);
  inputs[2] = tensor_of(inputs[2].type(), {1, 4});
  CHECK(show(result_of(no_depth, inputs)) == "f32[1,1,1,1] 2.5");
  CHECK(disagreement(no_depth.graph(), inputs) == "");
}

TEST_CASE("operands that do not fit are refused") {
  const auto check_refused = [](const std::string& inputs, const char* saying,
                                const char* names = "'q', 'k', 'v'") {
    CHECK_THROWS_WITH_AS(make_graph(inputs, {node("y", "attention", names)}),
                         doctest::Contains(saying), Error);
  };
  check_refused("q f32[2,3,4] k f32[2,3,4] v f32[2,3,4]", "all of rank 4");
  check_refused("q f32[2,1,3,4] k f32[1,1,3,4] v f32[1,1,3,4]",
                "batch sizes of q and k differ: 2 and 1");
  check_refused("q f32[1,1,3,4] k f32[1,1,3,4] v f32[1,1,5,4]", "lengths of k and v differ");
  check_refused("q f32[1,1,3,4] k f32[1,1,3,5] v f32[1,1,3,4]", "last sizes of q and k differ");
  check_refused("q f32[1,3,3,4] k f32[1,2,3,4] v f32[1,2,3,4]",
                "3 heads of q are not a multiple of the 2");
  check_refused("q f32[1,3,3,4] k f32[1,0,3,4] v f32[1,0,3,4]", "not a multiple of the 0");
  check_refused("q i32[1,1,3,4]", "needs a float", "'q', 'q', 'q'");
  check_refused("q f32[1,1,3,4] m f32[3,3]", "bool", "'q', 'q', 'q', 'm'");
  check_refused("q f32[1,1,3,4] m bool[2,3,3]", "does not broadcast to [B, H, T, S]",
                "'q', 'q', 'q', 'm'");
}

// Users' golden files hold these bits. If a hash changes, mend the code and not the hash.
TEST_CASE("attention's bits never change") {
  const auto hash = [](const Problem& problem) {
    const Tensor result = result_of(problem, inputs_of(problem));
    uint64_t sum = 0;
    for (int64_t i = 0; i < result.type().elements(); ++i)
      sum = sum * 0x9E3779B97F4A7C15 + result.bits(i);
    return sum;
  };
  const Problem problem{1, 2, 1, 9, 200, 40, 24, "[9,200]"};
  CHECK(hash(problem) == 9276228071478517393U);
  CHECK(hash(problem.in("f64")) == 13052396776208707094U);
  Problem mixed = problem;
  mixed.precision = {Profile::Sm80, DType::F16};
  CHECK(hash(mixed) == 143312848166743997U);
  mixed.precision = {Profile::Sm90, DType::BF16};
  CHECK(hash(mixed) == 15034230223214099992U);
}

}  // namespace
}  // namespace detc::test
