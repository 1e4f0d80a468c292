#include "frontend/interface/sizes.h"

#include <algorithm>

#include "support/error.h"

namespace detc {
namespace {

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
  Solver(DeclaredShapes shapes, const DimValues& given)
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
        if (dims_.values.contains(name) && !taken.contains(name) && !defaults.contains(name)) {
          add({"--dim", input, axis, shape[axis], name});
        }
      }
    }
  }

  void mention(const auto& size) {
    if (const auto* name = std::get_if<std::string>(&size)) dims_.mentioned.insert(*name);
  }

  SettledDims solve(const DimValues& defaults) && {
    propagate();
    for (const Equation& equation : equations_) {
      const auto* name = std::get_if<std::string>(&equation.wanted);
      if (name == nullptr || !defaults.contains(*name)) continue;
      if (dims_.values.emplace(*name, defaults.at(*name)).second) propagate();
    }
    return std::move(dims_);
  }

 private:
  void add(Equation equation) {
    mention(equation.wanted);
    equations_.push_back(std::move(equation));
  }

  std::optional<int64_t> value_of(const DeclaredSize& size) const {
    const auto* name = std::get_if<std::string>(&size);
    if (name == nullptr) return std::get<int64_t>(size);
    const auto found = dims_.values.find(*name);
    return found != dims_.values.end() ? std::optional(found->second) : std::nullopt;
  }

  std::string describe(const DeclaredSize& size, int64_t value) const {
    const auto* name = std::get_if<std::string>(&size);
    if (name == nullptr) return cat(value);
    return cat(quote(*name), " = ", value,
               setters_.contains(*name) ? cat(" (from ", setters_.at(*name), ')') : "");
  }

  /// Whether a dimension got its value.
  bool apply(const Equation& equation) {
    const std::optional<int64_t> declared = value_of(equation.declared);
    const std::optional<int64_t> wanted = value_of(equation.wanted);
    if (declared == wanted) return false;
    const std::string place = cat("axis ", equation.axis, " of ", quote(equation.input));
    if (declared && wanted) {
      fail(place, " is ", describe(equation.declared, *declared), ", and ", equation.flag,
           " makes it ", describe(equation.wanted, *wanted));
    }
    const auto& open = std::get<std::string>(declared ? equation.wanted : equation.declared);
    dims_.values[open] = declared ? *declared : *wanted;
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
  /// The axis that gave a dimension its value.
  std::map<std::string, std::string> setters_;
};

}  // namespace

SettledDims settle_dims(const DeclaredShapes& shapes, const InterfaceEdits& edits,
                        const DimValues& given, const DimValues& defaults) {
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
