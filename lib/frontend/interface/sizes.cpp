#include "frontend/interface/sizes.h"

#include <algorithm>
#include <span>

#include "support/error.h"

namespace detc {
namespace {

using Kind = Formula::Kind;

std::optional<Formula> formula_in(const std::string& text) {
  try {
    return Formula::parse(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A divisor that is listed is taken to be at least 1, so that `a * b / b` is `a`.
Size divisor_of(const Size& size, std::vector<Size>* divisors) {
  if (size.low() >= 1 || divisors == nullptr) return max(size, 1);
  divisors->push_back(size);
  return size.low() == 0 && size.high() > 0 ? size : max(size, 1);
}

Size joined_by(Kind kind, const Size& a, const Size& b, std::vector<Size>* divisors) {
  switch (kind) {
    case Kind::Add: return a + b;
    case Kind::Subtract: return a - b;
    case Kind::Multiply: return a * b;
    case Kind::Divide: return a / divisor_of(b, divisors);
    case Kind::Remainder: return a % divisor_of(b, divisors);
    case Kind::Min: return min(a, b);
    case Kind::Max: return max(a, b);
    case Kind::AtMost: return (a <= b).indicator();
    case Kind::Equal: return same_size(a, b).indicator();
    default: DETC_UNREACHABLE();
  }
}

/// The stack that the steps leave. Empty if a name has no value.
std::vector<Size> run(std::span<const Formula::Step> steps, const SettledDims& dims,
                      std::vector<Size>* divisors) {
  std::vector<Size> stack;
  for (const auto& [kind, number, name] : steps) {
    if (kind == Kind::Number || kind == Kind::Name) {
      const std::optional<Size> size = kind == Kind::Name ? dims.named(name) : Size(number);
      if (!size) return {};
      stack.push_back(*size);
    } else {
      const Size right = std::move(stack.back());
      stack.pop_back();
      stack.back() = joined_by(kind, stack.back(), right, divisors);
    }
  }
  return stack;
}

/// A flag says that an axis has the size `wanted`.
struct Equation {
  std::string_view flag;
  std::string input;
  size_t axis = 0;
  DeclaredSize declared;
  DeclaredSize wanted;
};

class Solver {
 public:
  Solver(DeclaredShapes shapes, const DimChoices& given)
      : shapes_(std::move(shapes)), dims_{given} {}

  void equate_shape(std::string_view flag, const std::string& input,
                    const std::vector<DeclaredSize>& wanted) {
    const std::vector<DeclaredSize>& declared = shapes_.try_emplace(input, wanted).first->second;
    if (declared.size() != wanted.size()) {
      fail(flag, " gives ", quote(input), " rank ", wanted.size(), ", and it has rank ",
           declared.size());
    }
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      add({flag, input, axis, declared[axis], wanted[axis]});
    }
  }

  /// A dimension that is itself called INPUT.AXIS keeps that name.
  void equate_axis_names(const DimValues& defaults) {
    std::set<DeclaredSize> taken;
    for (const auto& [input, shape] : shapes_) taken.insert(shape.begin(), shape.end());
    for (const auto& [input, shape] : shapes_) {
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string name = cat(input, '.', axis);
        if (dims_.named(name) && !taken.contains(name) && !defaults.contains(name)) {
          add({"--dim", input, axis, shape[axis], name});
        }
      }
    }
  }

  void mention(const auto& size) {
    const auto* text = std::get_if<std::string>(&size);
    if (text == nullptr) return;
    if (dims_.named(*text)) {
      dims_.mentioned.insert(*text);
    } else {
      for (const std::string& name : names_in(*text)) dims_.mentioned.insert(name);
    }
  }

  SettledDims solve(const DimValues& defaults) && {
    const auto take_default = [&](const std::string& name) {
      if (!defaults.contains(name) || dims_.named(name)) return;
      dims_.values.fixed[name] = defaults.at(name);
      propagate();
    };
    for (const auto& [name, value] : defaults) plain_names_.insert(name);
    propagate();
    for (const Equation& equation : equations_) {
      if (const auto* name = std::get_if<std::string>(&equation.wanted)) take_default(*name);
    }
    for (const Equation& equation : equations_) {
      for (const DeclaredSize& size : {equation.wanted, equation.declared}) {
        if (!is_formula(size)) continue;
        for (const std::string& name : names_in(std::get<std::string>(size))) take_default(name);
      }
    }
    // A formula whose names still lack values is one dimension's name after all.
    for (const Equation& equation : equations_) {
      for (const DeclaredSize& size : {equation.wanted, equation.declared}) {
        if (!is_formula(size) || value_of(size)) continue;
        plain_names_.insert(std::get<std::string>(size));
        propagate();
      }
    }
    return std::move(dims_);
  }

 private:
  void add(Equation equation) {
    mention(equation.wanted);
    equations_.push_back(std::move(equation));
  }

  bool is_formula(const DeclaredSize& size) const {
    const auto* text = std::get_if<std::string>(&size);
    return text != nullptr && !plain_names_.contains(*text) && !dims_.named(*text) &&
           names_in(*text) != std::vector{*text};
  }

  std::optional<Size> value_of(const DeclaredSize& size) const {
    const auto* text = std::get_if<std::string>(&size);
    return text == nullptr || is_formula(size) ? dims_.size_of(size) : dims_.named(*text);
  }

  std::string describe(const DeclaredSize& size, const Size& value) const {
    const auto* name = std::get_if<std::string>(&size);
    if (name == nullptr) return cat(value);
    return cat(quote(*name), " = ", value.low(), value.is_fixed() ? "" : cat("..", value.high()),
               setters_.contains(*name) ? cat(" (from ", setters_.at(*name), ')') : "");
  }

  /// Two ranges may be equal at the sizes of a run. A range and a number contradict each other.
  void require_equal(const Size& a, const Size& b, const std::string& reason) {
    const Condition equal = same_size(a, b);
    if (a.is_fixed() || b.is_fixed() || !maybe(equal)) fail(reason);
    if (std::ranges::count(dims_.requirements, equal.formula(), &Requirement::holds) > 0) return;
    dims_.requirements.push_back({equal.formula(), "", reason});
  }

  /// Whether a dimension got its value.
  bool apply(const Equation& equation) {
    const std::optional<Size> declared = value_of(equation.declared);
    const std::optional<Size> wanted = value_of(equation.wanted);
    if (declared == wanted) return false;
    const std::string place = cat("axis ", equation.axis, " of ", quote(equation.input));
    if (declared && wanted) {
      require_equal(*declared, *wanted,
                    cat(place, " is ", describe(equation.declared, *declared), ", and ",
                        equation.flag, " makes it ", describe(equation.wanted, *wanted)));
      return false;
    }
    const DeclaredSize& unknown = declared ? equation.wanted : equation.declared;
    if (is_formula(unknown)) return false;
    const auto& open = std::get<std::string>(unknown);
    if (const Size value = declared ? *declared : *wanted; value.is_fixed()) {
      dims_.values.fixed[open] = value.fixed();
    } else {
      dims_.derived[open] = value;
    }
    if (declared) dims_.mentioned.insert(open);
    setters_[open] = place;
    return true;
  }

  void propagate() {
    while (std::ranges::count_if(equations_, [&](const Equation& e) { return apply(e); }) > 0) {
    }
  }

  DeclaredShapes shapes_;
  SettledDims dims_;
  std::vector<Equation> equations_;
  /// Texts that name one dimension, although they may read as formulas.
  std::set<std::string> plain_names_;
  /// The axis that gave a dimension its value.
  std::map<std::string, std::string> setters_;
};

}  // namespace

std::optional<Size> SettledDims::named(std::string_view name) const {
  if (const auto found = values.fixed.find(name); found != values.fixed.end()) return found->second;
  if (const auto found = values.ranges.find(name); found != values.ranges.end()) {
    return Size::dim(found->first, found->second);
  }
  const auto found = derived.find(name);
  return found != derived.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Size> SettledDims::size_of(const DeclaredSize& size,
                                         std::vector<Size>* divisors) const {
  const auto* text = std::get_if<std::string>(&size);
  if (text == nullptr) return std::get<int64_t>(size);
  if (std::optional<Size> dimension = named(*text)) return dimension;
  const std::optional<Formula> formula = formula_in(*text);
  if (!formula) return std::nullopt;
  const std::vector<Size> stack = run(formula->steps(), *this, divisors);
  return stack.empty() ? std::nullopt : std::optional(stack[0]);
}

std::optional<Condition> SettledDims::condition_of(const Formula& formula,
                                                   std::vector<Size>* divisors) const {
  const std::span steps(formula.steps());
  const Kind last = steps.back().kind;
  const bool compares = last == Kind::AtMost || last == Kind::Equal;
  const std::vector<Size> stack =
      run(steps.first(steps.size() - (compares ? 1 : 0)), *this, divisors);
  if (stack.empty()) return std::nullopt;
  if (compares) return Condition{stack[0], stack[1], last == Kind::Equal};
  return max(stack[0], -stack[0]) >= 1;
}

std::vector<std::string> names_in(const std::string& text) {
  const std::optional<Formula> formula = formula_in(text);
  return formula ? formula->names() : std::vector{text};
}

SettledDims settle_dims(const DeclaredShapes& shapes, const InterfaceEdits& edits,
                        const DimChoices& given, const DimValues& defaults) {
  Solver solver(shapes, given);
  for (const auto& [input, shape] : edits.shapes) solver.equate_shape("--shape", input, shape);
  for (const auto& [input, value] : edits.fixed) {
    if (const auto* tensor = std::get_if<Tensor>(&value.content)) {
      const Dims& shape = tensor->type().shape;
      solver.equate_shape("--fix", input, {shape.begin(), shape.end()});
    }
  }
  solver.equate_axis_names(defaults);
  for (const auto& [input, range] : edits.ranges) {
    solver.mention(range.first);
    solver.mention(range.second);
  }
  return std::move(solver).solve(defaults);
}

}  // namespace detc
