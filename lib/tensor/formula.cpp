#include "tensor/formula.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/error.h"
#include "tensor/formula_arithmetic.h"

namespace detc {
namespace {

using Kind = Formula::Kind;

constexpr size_t kMaxLength = 1 << 16;
constexpr int kMaxNesting = 64;
/// Each level of nesting holds at most the left sides of a call, a comparison, a sum and a product.
constexpr size_t kMaxStack = size_t{4} * (kMaxNesting + 2);

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool starts_name(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || letter == '_' || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
}
bool continues_name(char letter) {
  return starts_name(letter) || is_digit(letter) || letter == '.';
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  std::vector<Formula::Step> run() && {
    if (text_.size() > kMaxLength) fail("a formula may have at most ", kMaxLength, " characters");
    comparison();
    if (peek() != '\0' || place_ < text_.size()) expected("an operator");
    return std::move(steps_);
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail("the formula ", quote(text_), " needs ", what,
         place_ < text_.size() ? cat(" at character ", place_ + 1) : " at its end");
  }

  char peek() {
    while (place_ < text_.size() && text_[place_] == ' ') ++place_;
    return place_ < text_.size() ? text_[place_] : '\0';
  }

  bool take(std::string_view token) {
    peek();
    if (!text_.substr(place_).starts_with(token)) return false;
    place_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) expected(quote(token));
  }

  /// If `token` is next, reads it and its right side.
  bool binary(std::string_view token, Kind kind, void (Parser::*right)()) {
    if (!take(token)) return false;
    (this->*right)();
    steps_.push_back({kind});
    return true;
  }

  void comparison() {
    sum();
    if (!binary("<=", Kind::AtMost, &Parser::sum)) binary("==", Kind::Equal, &Parser::sum);
  }

  void sum() {
    product();
    while (binary("+", Kind::Add, &Parser::product) ||
           binary("-", Kind::Subtract, &Parser::product)) {
    }
  }

  void product() {
    operand();
    while (binary("*", Kind::Multiply, &Parser::operand) ||
           binary("//", Kind::Divide, &Parser::operand) ||
           binary("/", Kind::Divide, &Parser::operand) ||
           binary("%", Kind::Remainder, &Parser::operand)) {
    }
  }

  void operand() {
    if (++nesting_ > kMaxNesting) fail("a formula may nest at most ", kMaxNesting, " deep");
    if (take("(")) {
      comparison();
      expect(")");
    } else if (peek() == '-') {
      steps_.push_back({});
      binary("-", Kind::Subtract, &Parser::operand);
    } else if (is_digit(peek())) {
      number();
    } else if (take("'")) {
      quoted_name();
    } else {
      name_or_call();
    }
    --nesting_;
  }

  void number() {
    int64_t value = 0;
    const auto [end, problem] =
        std::from_chars(text_.data() + place_, text_.data() + text_.size(), value);
    if (problem != std::errc()) expected("a smaller number");
    place_ = end - text_.data();
    steps_.push_back({Kind::Number, value});
  }

  void quoted_name() {
    std::string name;
    for (;; ++place_) {
      if (place_ == text_.size()) expected("a closing quote");
      if (text_[place_] == '\'') {
        ++place_;
        if (!text_.substr(place_).starts_with('\'')) break;
      }
      name += text_[place_];
    }
    steps_.push_back({Kind::Name, 0, std::move(name)});
  }

  void name_or_call() {
    if (!starts_name(peek())) expected("a number or a name");
    const size_t start = place_;
    while (place_ < text_.size() && continues_name(text_[place_])) ++place_;
    std::string name(text_.substr(start, place_ - start));
    if ((name != "min" && name != "max") || !take("(")) {
      return steps_.push_back({Kind::Name, 0, std::move(name)});
    }
    comparison();
    expect(",");
    comparison();
    expect(")");
    steps_.push_back({name == "min" ? Kind::Min : Kind::Max});
  }

  std::string_view text_;
  size_t place_ = 0;
  int nesting_ = 0;
  std::vector<Formula::Step> steps_;
};

}  // namespace

Formula::Formula(int64_t number) : text_(to_string(number)), steps_{{Kind::Number, number}} {}

Formula Formula::parse(std::string_view text) {
  Formula formula;
  formula.steps_ = Parser(text).run();
  formula.text_ = text;
  return formula;
}

std::string Formula::spell(std::string_view name) {
  if (!name.empty() && starts_name(name[0]) && std::ranges::all_of(name, continues_name)) {
    return std::string(name);
  }
  std::string text = "'";
  for (const char letter : name) text.append(letter == '\'' ? 2 : 1, letter);
  return text + '\'';
}

std::vector<std::string> Formula::names() const {
  std::vector<std::string> names;
  for (const Step& step : steps_) {
    if (step.kind == Kind::Name) names.push_back(step.name);
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

int64_t Formula::evaluate(const DimValues& values) const {
  std::array<int64_t, kMaxStack> stack;
  size_t depth = 0;
  for (const Step& step : steps_) {
    if (step.kind == Kind::Number) {
      stack[depth++] = step.number;
    } else if (step.kind == Kind::Name) {
      const auto value = values.find(step.name);
      if (value == values.end()) fail("the dimension ", quote(step.name), " has no size");
      stack[depth++] = value->second;
    } else {
      --depth;
      apply_step(*this, step.kind, stack[depth - 1], stack[depth]);
    }
  }
  return stack[0];
}

}  // namespace detc
