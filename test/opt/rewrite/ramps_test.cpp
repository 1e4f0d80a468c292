#include "opt/rewrite/ramps.h"

#include <doctest/doctest.h>

#include <random>

#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/ir/axes.h"
#include "opt/rewrite/integer_bounds.h"
#include "opt/rewrite/sizes.h"
#include "opt/rewrite/wholes.h"
#include "support/text.h"
#include "tensor/element.h"

namespace detc::test {
namespace {

const DimRanges kRanges{{"m", {0, 5}}, {"n", {1, 7}}};

/// Integers of rank 2 that follow from iotas and sizes. In `i8` they may wrap.
class Draw {
 public:
  Draw(Builder& builder, uint64_t seed)
      : builder_(builder), random_(seed), dtype_(seed % 3 == 0 ? DType::I8 : DType::I64) {}

  Size size() {
    const Size m = Size::dim("m", kRanges.at("m")), n = Size::dim("n", kRanges.at("n"));
    return Shape{1, 3, m, n, n + m, 2 * n}[below(6)];
  }

  Value value(const Shape& shape, int depth) {
    const ValueType type{dtype_, shape};
    const int64_t axis = below(2);
    const auto next = [&](const Shape& of) { return value(of, depth - 1); };
    switch (below(depth == 0 ? 2 : 11)) {
      case 0: return builder_.iota(type, axis);
      case 1: return filled_with(builder_, type, size());
      case 2: return transpose(next({shape[1], shape[0]}), {1, 0});
      case 3: return reverse(next(shape), {axis});
      case 4: return broadcast(next(with_entry(shape, axis, 1)), shape, {0, 1});
      case 5:
        return reshape(next(axis == 0 ? Shape{1, product(shape)} : Shape{shape[1], shape[0]}),
                       shape);
      case 6: {
        const Size start = size(), stop = start + 2 * shape[axis];
        return slice(next(with_entry(shape, axis, stop)), with_entry(Shape(2, 0), axis, start),
                     with_entry(shape, axis, stop), with_entry(Dims(2, 1), axis, 2));
      }
      case 7: {
        const Value a = next(shape), b = next(shape);
        return elementwise(Op::Select, {elementwise(Op(int(Op::Eq) + below(6)), {a, b}), a, b});
      }
      default:
        return elementwise(
            std::array{Op::Add, Op::Sub, Op::Mul, Op::Minimum, Op::Maximum}[below(5)],
            {next(shape), next(shape)});
    }
  }

 private:
  int below(int count) { return int(random_() % count); }

  Builder& builder_;
  std::mt19937_64 random_;
  DType dtype_;
};

TEST_CASE("ramps, wholes and bounds hold at all sizes") {
  int ramps_found = 0, wholes_found = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Builder builder({}, kRanges);
    Draw draw(builder, seed);
    const Value v = draw.value({draw.size(), draw.size()}, 3);
    const std::optional<Ramp> ramp = Ramps()(v);
    const std::optional<Value> whole = Wholes()(v);
    ramps_found += ramp && !ramp->is_level();
    wholes_found += whole && whole != v;
    builder.output("y", v);
    builder.output("part", whole ? part_of(*whole, v.shape()) : v);
    const Graph graph = std::move(builder).finish();
    const SizeBounds bounds = find_size_bounds(graph, find_integer_bounds(graph))[v.id()];

    for (const auto& [m, n] : {std::pair{0, 1}, {1, 2}, {2, 7}, {5, 3}}) {
      INFO("m=", m, " n=", n, '\n', to_string(graph));
      const DimValues sizes{{"m", m}, {"n", n}};
      const std::vector<Tensor> results = evaluate(specialize(graph, sizes), {});
      const int64_t columns = results[0].type().shape[1];
      const Dims steps = ramp ? ramp->steps.at(sizes) : Dims();
      const int64_t first = ramp ? ramp->first.at(sizes) : 0;
      const int64_t least = bounds.least ? bounds.least->at(sizes) : INT64_MIN;
      const int64_t most = bounds.most ? bounds.most->at(sizes) : INT64_MAX;
      bool holds = true;
      for (int64_t i = 0; i < results[0].type().elements(); ++i) {
        const auto element = int64_t(value_at(results[0], i));
        holds = holds && element >= least && element <= most &&
                (!ramp || element == first + i / columns * steps[0] + i % columns * steps[1]);
      }
      CHECK(holds);
      CHECK(results[0] == results[1]);
    }
  }
  CHECK_GT(ramps_found, 50);
  CHECK_GT(wholes_found, 20);
}

}  // namespace
}  // namespace detc::test
