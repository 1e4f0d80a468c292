#include <doctest/doctest.h>

#include <random>

#include "opt/kernel/index.h"

namespace detc {
namespace {

const Size kRows = Size::dim("b", {1, 4}), kPast = Size::dim("p", {0, 6});
const Size kLength = Size::dim("s", {1, 9});
const Shape kExtents = {kRows, kLength, kPast + kLength, 4};

struct Point {
  DimValues sizes;
  Dims variables;
};

int64_t value_at(const Index& index, const Point& point) {
  int64_t sum = index.constant().at(point.sizes);
  for (const auto& [atom, coefficient] : index.terms()) {
    int64_t value = 0;
    if (atom->kind == Atom::Kind::Variable) {
      value = point.variables[atom->id];
    } else {
      const int64_t inner = value_at(atom->inner, point), by = atom->divisor.at(point.sizes);
      REQUIRE(inner >= 0);
      value = atom->kind == Atom::Kind::Quotient ? inner / by : inner % by;
    }
    sum += value * coefficient.at(point.sizes);
  }
  return sum;
}

/// An index, and how to compute it without the simplifier.
struct Sample {
  Index index;
  std::function<int64_t(const Point&)> value;
};

Sample draw(std::mt19937& random, int depth) {
  const Shape sizes = {
      2, 4, 12, kRows, kLength, kLength * 4, kPast + kLength, kRows * kLength, (kLength + 1) / 2};
  const Size& n = sizes[random() % sizes.size()];
  if (depth == 0) {
    const int axis = int(random() % kExtents.size());
    return {Index::variable(axis, kExtents[axis]),
            [=](const Point& at) { return at.variables[axis]; }};
  }
  const Sample a = draw(random, depth - 1), b = draw(random, int(random() % depth));
  const auto quotient = [=](const Point& at) { return floor_div(a.value(at), n.at(at.sizes)); };
  switch (random() % 6) {
    case 0: return {a.index / n, quotient};
    case 1:
      return {a.index % n,
              [=](const Point& at) { return a.value(at) - quotient(at) * n.at(at.sizes); }};
    case 2:
      return {Index(n) - a.index, [=](const Point& at) { return n.at(at.sizes) - a.value(at); }};
    case 3: return {flatten({a.index / n, a.index % n}, {1, n}), a.value};
    default:
      return {a.index * n + b.index,
              [=](const Point& at) { return a.value(at) * n.at(at.sizes) + b.value(at); }};
  }
}

TEST_CASE("simplifying keeps an index's value at all sizes, and its range holds it") {
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    const Sample sample = draw(random, 1 + round % 3);
    CAPTURE(to_string(sample.index));
    const Size lowest = sample.index.lowest(), highest = sample.index.highest();
    for (int i = 0; i < 12; ++i) {
      Point point{{{"b", 1 + random() % 4}, {"p", random() % 7}, {"s", 1 + random() % 9}}};
      for (const int64_t extent : kExtents.at(point.sizes)) {
        point.variables.push_back(i % 3 == 0 ? extent - 1 : int64_t(random() % extent));
      }
      const int64_t value = sample.value(point);
      REQUIRE(value_at(sample.index, point) == value);
      REQUIRE((lowest.at(point.sizes) <= value && value <= highest.at(point.sizes)));
    }
  }
}

TEST_CASE("a reshape of ranged sizes and its inverse cancel") {
  const Index i = Index::variable(0, product(kExtents));
  CHECK(to_string(flatten(unflatten(i, kExtents), kExtents)) == "i0");

  const Position position = {Index::variable(0, kExtents[0]), Index::variable(1, kExtents[1]),
                             Index::variable(2, kExtents[2]), Index::variable(3, kExtents[3])};
  CHECK(unflatten(flatten(position, kExtents), kExtents) == position);
}

TEST_CASE("a bound is known by the real size, and not by the largest") {
  const Index i = Index::variable(0, kLength);
  CHECK(Bound{i + kPast, kPast + kLength}.known() == true);
  CHECK(Bound{i + kLength, kLength}.known() == false);
  CHECK(Bound{Index::variable(0, 4), kLength}.known() == std::nullopt);
}

}  // namespace
}  // namespace detc
