#include "frontend/onnx/model/input_sizes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/suggest.h"

namespace detc::onnx {
namespace {

/// A dimension's name, read as whole numbers and names joined by + - * // and parentheses.
class Formula {
 public:
  Formula(std::string_view text, const DimValues& dims) : rest_(text), dims_(dims) {
    constexpr size_t kLongest = 256;  // Bounds the recursion.
    if (text.size() <= kLongest) value_ = read_sum();
    well_formed_ = well_formed_ && rest_.empty();
  }

  /// The names in it, if it is well formed.
  std::vector<std::string> names() const {
    return well_formed_ ? names_ : std::vector<std::string>();
  }
  std::optional<int64_t> value() const {
    return well_formed_ && computable_ ? std::optional(value_) : std::nullopt;
  }

 private:
  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  int64_t bounded(__int128 number) {
    computable_ = computable_ && number >= -kMaxElements && number <= kMaxElements;
    return computable_ ? static_cast<int64_t>(number) : 0;
  }

  int64_t read_sum() {
    for (int64_t sum = read_product();;) {
      if (take("+")) {
        sum = bounded(sum + read_product());
      } else if (take("-")) {
        sum = bounded(sum - read_product());
      } else {
        return sum;
      }
    }
  }

  int64_t read_product() {
    for (int64_t product = read_factor();;) {
      if (take("*")) {
        product = bounded(static_cast<__int128>(product) * read_factor());
      } else if (take("//")) {
        const int64_t divisor = read_factor();
        computable_ = computable_ && divisor > 0 && product >= 0;
        product = computable_ ? product / divisor : 0;
      } else {
        return product;
      }
    }
  }

  int64_t read_factor() {
    if (take("(")) {
      const int64_t inside = read_sum();
      well_formed_ = take(")") && well_formed_;
      return inside;
    }
    const auto end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    const std::string word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    well_formed_ = well_formed_ && !word.empty();
    int64_t number = 0;
    const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && stop == word.data() + word.size()) return bounded(number);
    names_.push_back(word);
    computable_ = computable_ && dims_.contains(word);
    return computable_ ? bounded(dims_.at(word)) : 0;
  }

  std::string_view rest_;
  const DimValues& dims_;
  std::vector<std::string> names_;
  int64_t value_ = 0;
  bool well_formed_ = true;
  bool computable_ = true;
};

/// For each name, the first axis that has it.
using Uses = std::map<std::string, std::string>;

Uses uses_of_dims(const std::vector<Port>& inputs) {
  Uses uses;
  for (const Port& input : inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&(*input.shape)[axis])) {
        uses.emplace(*name, cat("axis ", axis, " of ", quote(input.name)));
      }
    }
  }
  return uses;
}

}  // namespace

void check_dims(const DimValues& given, const std::set<std::string>& known) {
  std::set<std::string> usable = known;
  for (const std::string& name : known) {
    for (const std::string& part : Formula(name, given).names()) usable.insert(part);
  }
  for (const auto& [name, size] : given) {
    if (size < 0 || size > kMaxElements) {
      fail("the dimension ", quote(name), " is ", size, ", and must be from 0 to 2^40");
    }
    if (usable.contains(name)) continue;
    const std::string nearest = suggest(name, {known.begin(), known.end()});
    fail("--dim sets ", quote(name), ", and the model's inputs have no such dimension",
         nearest.empty() && !known.empty() ? cat("; they have ", join(known)) : nearest);
  }
}

DimValues resolve_dims(const std::vector<Port>& inputs, const DimValues& given) {
  const Uses uses = uses_of_dims(inputs);
  DimValues dims = given;
  std::string missing;
  for (const auto& [name, place] : uses) {
    if (given.contains(name)) continue;
    const Formula formula(name, given);
    if (formula.value()) {
      dims[name] = *formula.value();
    } else {
      missing += cat("\n  ", quote(name), ", on ", place);
    }
  }
  if (missing.empty()) return dims;
  fail("these dimensions have no value:", missing,
       hint("set each with --dim NAME=N; a formula follows from the names in it"));
}

Dims shape_of(const Port& port, const DimValues& dims) {
  Dims shape;
  shape.reserve(port.shape->size());
  for (const DeclaredSize& size : *port.shape) {
    const auto* name = std::get_if<std::string>(&size);
    shape.push_back(name != nullptr ? dims.at(*name) : std::get<int64_t>(size));
  }
  check_shape(shape);
  return shape;
}

}  // namespace detc::onnx
