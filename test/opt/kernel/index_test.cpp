#include <doctest/doctest.h>

#include <random>

#include "opt/kernel/index.h"

namespace detc {
namespace {

const Dims kExtents = {6, 8, 5};

/// An index, and its value at every position, computed without the simplifier.
struct Sample {
  Index index;
  std::vector<int64_t> values;
};

template <class Function>
Sample mapped(Index index, std::vector<int64_t> values, Function function) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], i);
  return {std::move(index), std::move(values)};
}

int64_t floor_mod(int64_t a, int64_t b) { return (a % b + b) % b; }

Sample draw(std::mt19937& random, int depth) {
  const int64_t numbers[] = {2, 3, 4, 5, 6, 8, 12, 16, 40};
  const int64_t n = numbers[random() % std::size(numbers)];
  if (depth == 0) {
    const int axis = int(random() % kExtents.size());
    return mapped(Index::variable(axis, kExtents[axis]), Dims(product(kExtents)),
                  [&](int64_t, size_t i) {
                    return int64_t(i) / strides_of(kExtents)[axis] % kExtents[axis];
                  });
  }
  const auto [a, values] = draw(random, depth - 1);
  switch (random() % 6) {
    case 0:
      return mapped(a / n, values, [&](int64_t x, size_t) { return (x - floor_mod(x, n)) / n; });
    case 1: return mapped(a % n, values, [&](int64_t x, size_t) { return floor_mod(x, n); });
    case 2: return mapped(Index(n) - a, values, [&](int64_t x, size_t) { return n - x; });
    case 3:  // Digits put together again, which `flatten` recognises.
      return mapped(flatten({a / n % 4, a % n}, {4, n}), values,
                    [&](int64_t x, size_t) { return floor_mod(x, 4 * n); });
    default: {
      const Sample b = draw(random, int(random() % depth));
      return mapped(a * n + b.index, values,
                    [&](int64_t x, size_t i) { return x * n + b.values[i]; });
    }
  }
}

TEST_CASE("simplifying keeps an index's value, and its range holds it") {
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    const Sample sample = draw(random, 1 + round % 5);
    CAPTURE(to_string(sample.index));
    bool right = true;
    for (int64_t i = round % 7; i < product(kExtents); i += 7) {
      const int64_t value = sample.values[i];
      right = right && substitute(sample.index, unflatten(i, kExtents)) == value &&
              sample.index.low() <= value && value <= sample.index.high();
    }
    REQUIRE(right);
  }
}

TEST_CASE("a reshape and its inverse cancel") {
  const Index i = Index::variable(0, 360);
  CHECK(to_string(flatten(unflatten(i, {3, 4, 5, 6}), {3, 4, 5, 6})) == "i0");
}

TEST_CASE("aligned lanes come out of quotients and remainders") {
  const Index i = Index::variable(0, 24) * 16 + Index::variable(1, 16);
  CHECK(to_string(i / 32 * 1000 + i % 32) == "i1 + 1000*div(i0, 2) + 16*mod(i0, 2)");
}

TEST_CASE("an index leaves 32 bits with its largest part") {
  const int64_t limit = int64_t{1} << 31;
  CHECK(Index::variable(0, limit).fits_32_bits());
  CHECK_FALSE((Index::variable(0, limit + 1) % 7).fits_32_bits());
}

}  // namespace
}  // namespace detc
