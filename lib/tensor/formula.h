#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace detc {

/// The values of a graph's named dimensions.
using DimValues = std::map<std::string, int64_t, std::less<>>;

/// An integer expression of named dimensions, such as `batch * (past + seq)`, as graphs and
/// manifests spell it: see docs/sizes.md. It can only be evaluated. The compiler's `Size` does the
/// algebra.
class Formula {
 public:
  enum class Kind : uint8_t {
    Number,
    Name,
    Add,
    Subtract,
    Multiply,
    Divide,  ///< Rounds down. A divisor below 1 counts as 1, here and in Remainder.
    Remainder,
    Min,
    Max,
    AtMost,  ///< 1 or 0, as Equal is.
    Equal,
  };
  /// Pushes a number, or joins the two on top of the stack.
  struct Step {
    Kind kind = Kind::Number;
    int64_t number = 0;
    std::string name;
    bool operator==(const Step&) const = default;
  };

  Formula(int64_t number = 0);
  /// Throws unless `text` is a formula.
  static Formula parse(std::string_view text);
  /// A name as it is written in a formula: in single quotes, unless it looks like an identifier.
  static std::string spell(std::string_view name);

  const std::string& text() const { return text_; }
  /// In postfix order.
  const std::vector<Step>& steps() const { return steps_; }
  /// Each once, sorted.
  std::vector<std::string> names() const;
  /// Throws if a name has no value or a step overflows. Otherwise it allocates nothing.
  int64_t evaluate(const DimValues& values) const;

  bool operator==(const Formula& other) const { return steps_ == other.steps_; }

 private:
  std::string text_;
  std::vector<Step> steps_;
};

inline std::string to_string(const Formula& formula) { return formula.text(); }

/// a / b, rounded down, for a positive b.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace detc
