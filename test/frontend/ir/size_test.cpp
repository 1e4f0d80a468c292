#include "frontend/ir/size.h"

#include <doctest/doctest.h>

#include <random>

#include "support/error.h"

namespace detc {
namespace {

const DimChoices kDims{.ranges = {{"b", {1, 5}}, {"p", {0, 9}}, {"s", {1, 40}}}};

Size size_of_text(std::string_view text) { return Size::of(Formula::parse(text), kDims); }
std::string normal_form(std::string_view text) { return to_string(size_of_text(text)); }

std::string random_formula(std::mt19937& random, int depth) {
  if (depth == 0) {
    const char* leaves[] = {"b", "p", "s", "s", "1", "2", "3", "8"};
    return leaves[random() % std::size(leaves)];
  }
  const std::string a = random_formula(random, depth - 1);
  const std::string b = random_formula(random, int(random() % depth));
  const std::string divisor = random() % 3 == 0 ? cat("max(", b, ", 1)") : cat(2 + random() % 7);
  switch (random() % 8) {
    case 0: return cat('(', a, " - ", b, ')');
    case 1: return cat('(', a, " * ", b, ')');
    case 2: return cat('(', a, " / ", divisor, ')');
    case 3: return cat('(', a, " % ", divisor, ')');
    case 4: return cat("min(", a, ", ", b, ')');
    case 5: return cat("max(", a, ", ", b, ')');
    case 6: return cat('(', a, random() % 2 == 0 ? " <= " : " == ", b, ')');
    default: return cat('(', a, " + ", b, ')');
  }
}

TEST_CASE("a size's normal form keeps its value, and what is proved of it is true") {
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    const Formula formula = Formula::parse(random_formula(random, 1 + round % 4));
    const Formula other = Formula::parse(random_formula(random, round % 3));
    const Size size = Size::of(formula, kDims), limit = Size::of(other, kDims);
    CAPTURE(formula.text());
    CAPTURE(other.text());
    const Formula normal = size.formula(), common = gcd(size, limit).formula();
    REQUIRE(Size::of(normal, kDims) == size);
    const bool always = surely(size <= limit), ever = maybe(size <= limit);
    bool right = true;
    for (int point = 0; point < 40; ++point) {
      DimValues values;
      for (const auto& [name, range] : kDims.ranges) {
        const int64_t inside = range.low + int64_t(random() % (range.high - range.low + 1));
        values[name] = random() % 3 != 0 ? inside : random() % 2 == 0 ? range.low : range.high;
      }
      const int64_t value = formula.evaluate(values), divisor = common.evaluate(values);
      const bool holds = value <= other.evaluate(values);
      right = right && normal.evaluate(values) == value && size.low() <= value &&
              value <= size.high() && (holds ? ever : !always) &&
              (divisor == 0 ? value == 0 : divisor > 0 && value % divisor == 0);
    }
    REQUIRE(right);
  }
}

TEST_CASE("sizes that are equal have one form") {
  CHECK(normal_form("b*(p + s) - p*b") == "b*s");
  CHECK(normal_form("(b*s*64 + b*p*64) / (s + p)") == "64*b");
  CHECK(normal_form("(s - 1)/2 + 1") == "(s + 1)/2");
  CHECK(normal_form("((s + 1)/2 + 1)/2") == "(s + 3)/4");
  CHECK(normal_form("(4*s + 2)/8") == "s/2");
  CHECK(normal_form("min(s, 40) + max(p, 0)") == "p + s");
  CHECK(normal_form("min(s + 1, 8)") == "min(s, 7) + 1");
  CHECK(normal_form("(4*s + p <= p + 18) + (s <= 4)") == "2*(s <= 4)");
}

TEST_CASE("bounds see that a dimension is one number") {
  CHECK(size_of_text("s % 8").low() == 0);
  CHECK(size_of_text("s % 8").high() == 7);
  CHECK(size_of_text("b*s - s").low() == 0);
  CHECK(size_of_text("s - min(s, 16)").low() == 0);
  CHECK(ceil_div(size_of_text("p"), size_of_text("s")).high() == 9);
  CHECK(surely(size_of_text("(b*s + 5)/6*6") >= size_of_text("b*s")));
  CHECK_FALSE(surely(size_of_text("p + s") <= 48));
  CHECK(maybe(size_of_text("p + s") <= 1));
  CHECK_FALSE(maybe(same_size(size_of_text("s + 1"), size_of_text("s"))));
}

TEST_CASE("a product of remainders is bounded by their divisors, however large the range") {
  const Size n = Size::dim("n", {1, 184322});
  const Size places = max((n % 6 - 3) / 3 + 1, 0);
  CHECK((n % 6667 * places * min(n, 9)).high() <= 2 * 6667 * 9);
}

TEST_CASE("common divisors are found among sums and products") {
  CHECK(to_string(gcd(size_of_text("12*b*(p + s)"), size_of_text("8*(p + s)"))) == "4*p + 4*s");
  CHECK(to_string(gcd(size_of_text("6*b*s"), size_of_text("4*s*p"))) == "2*s");
}

TEST_CASE("code that needs a number advises to list sizes") {
  CHECK_THROWS_WITH_AS(size_of_text("2*s").fixed(), doctest::Contains("--dim s=1,40"), Error);
  CHECK_THROWS_WITH_AS(Size(INT64_MAX) + 1, "a size is too large", Error);
}

}  // namespace
}  // namespace detc
