#include "tensor/formula.h"

#include <doctest/doctest.h>

#include "support/error.h"

namespace detc {
namespace {

int64_t value_of(std::string_view text) {
  return Formula::parse(text).evaluate({{"n", 7}, {"x.0", 3}, {"it's + odd", 5}, {"min", 2}});
}

std::string problem_of(const std::string& text) {
  try {
    return cat("the value ", value_of(text));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST_CASE("a formula has the usual precedence, and its division rounds down") {
  CHECK(value_of("1 + 2*n - 3") == 12);
  CHECK(value_of("n - 2 - 1") == 4);
  CHECK(value_of("2*(n + 1)/3") == 5);
  CHECK(value_of("-n/2") == -4);
  CHECK(value_of("-n % 4") == 1);
  CHECK(value_of("n // 2") == 3);
  CHECK(value_of("n / 0") == 7);
  CHECK(value_of("min(n, 4) + max(n, x.0)") == 11);
  CHECK(value_of("(n <= 7) + (n <= 6) + 2*(n == 7)") == 3);
}

TEST_CASE("any name can be written in a formula") {
  CHECK(Formula::spell("x.0") == "x.0");
  CHECK(value_of(Formula::spell("it's + odd") + " * min") == 10);
  CHECK(Formula::parse("n*x.0 + n").names() == std::vector<std::string>{"n", "x.0"});
}

TEST_CASE("a bad formula says what it lacks") {
  CHECK(problem_of("n +") == R"(the formula "n +" needs a number or a name at its end)");
  CHECK(problem_of("2n") == R"(the formula "2n" needs an operator at character 2)");
  CHECK(problem_of("min(n)").find("needs \",\"") != std::string::npos);
  CHECK(problem_of("'n").find("a closing quote") != std::string::npos);
  CHECK(problem_of("m") == R"(the dimension "m" has no size)");
  CHECK(problem_of("99999999999999999999").find("a smaller number") != std::string::npos);
  CHECK(problem_of("9223372036854775807 + n").ends_with("overflows"));
  CHECK(problem_of(std::string(5000, '(')) == "a formula may nest at most 64 deep");
}

TEST_CASE("the deepest formula fits the evaluator's stack") {
  std::string text = "n";
  for (int level = 1; level < 64; ++level) text = cat("min(1, 0 <= 1 + 1*", text, ')');
  CHECK(value_of(text) == 1);
}

}  // namespace
}  // namespace detc
