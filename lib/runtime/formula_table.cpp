#include "runtime/formula_table.h"

#include <algorithm>

#include "tensor/formula_arithmetic.h"

namespace detc::runtime {

FormulaTable::FormulaTable(const Variant& variant) : ranges_(variant.ranges.size()) {
  const auto add_dim = [&](std::string_view name, const DimRange& range) {
    if (dims_.emplace(name, values_.size()).second) values_.push_back(range.high);
  };
  for (const auto& [name, range] : variant.ranges) add_dim(name, range);
  for (const auto& [name, found] : variant.found) add_dim(name, found.range);
}

size_t FormulaTable::dim(std::string_view name) const {
  const auto known = dims_.find(name);
  if (known == dims_.end()) fail("the dimension ", quote(name), " has no size");
  return known->second;
}

DimValues FormulaTable::named_sizes() const {
  DimValues sizes;
  for (const auto& [name, dim] : dims_) sizes.emplace(name, values_[dim]);
  return sizes;
}

size_t FormulaTable::add(const Formula& formula) {
  if (const auto known = numbers_.find(formula.text()); known != numbers_.end()) {
    return known->second;
  }
  Entry entry{&formula};
  std::vector<size_t> stack;
  for (const Formula::Step& step : formula.steps()) {
    if (step.kind == Formula::Kind::Name) {
      stack.push_back(dim(step.name));
      continue;
    }
    if (step.kind != Formula::Kind::Number) {
      entry.operations.push_back({step.kind, stack.end()[-2], stack.back(), values_.size()});
      stack.resize(stack.size() - 2);
    }
    stack.push_back(values_.size());
    values_.push_back(step.number);
  }
  entry.result = stack.back();
  entries_.push_back(std::move(entry));
  return numbers_[formula.text()] = entries_.size() - 1;
}

std::string FormulaTable::describe(size_t formula) const {
  const std::vector<std::string> named = entries_[formula].formula->names();
  std::vector<std::string> sizes;
  for (const auto& [name, dim] : dims_) {
    if (dim < ranges_ || std::ranges::count(named, name) > 0) {
      sizes.push_back(cat(name, '=', values_[dim]));
    }
  }
  return sizes.empty() ? "any sizes" : join(sizes);
}

void FormulaTable::compute(const Entry& entry) {
  for (const Operation& operation : entry.operations) {
    int64_t value = values_[operation.left];
    apply_step(*entry.formula, operation.kind, value, values_[operation.right]);
    values_[operation.result] = value;
  }
}

}  // namespace detc::runtime
