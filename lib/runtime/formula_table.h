#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "bundle/manifest.h"

namespace detc::runtime {

/// The sizes of a variant's ranged and found dimensions, and formulas of them, all by number, so
/// that a run looks up no name. Every table of one variant numbers its dimensions alike, the ranges
/// first. They start at their upper bounds. The variant and the formulas must outlive the table.
class FormulaTable {
 public:
  explicit FormulaTable(const Variant& variant);

  size_t dim(std::string_view name) const;
  /// By `dim`. `add` moves them.
  std::span<int64_t> sizes() { return {values_.data(), dims_.size()}; }
  std::span<const int64_t> sizes() const { return {values_.data(), dims_.size()}; }
  DimValues named_sizes() const;

  /// Gives its number, which equal formulas share.
  size_t add(const Formula& formula);
  /// At the present sizes. Allocates nothing, unless it throws.
  int64_t evaluate(size_t formula) {
    const Entry& entry = entries_[formula];
    if (!entry.operations.empty()) compute(entry);
    return values_[entry.result];
  }
  /// For a message about it: every range, and the found dimensions that it names, as "n=2, seq=7".
  std::string describe(size_t formula) const;

 private:
  /// Its operands and its result are places in `values_`.
  struct Operation {
    Formula::Kind kind;
    size_t left, right, result;
  };

  struct Entry {
    const Formula* formula;
    std::vector<Operation> operations;
    size_t result = 0;
  };

  void compute(const Entry& entry);

  size_t ranges_;
  std::map<std::string_view, size_t> dims_;
  /// The sizes, and then the formulas' numbers and partial results.
  std::vector<int64_t> values_;
  std::vector<Entry> entries_;
  std::map<std::string_view, size_t> numbers_;
};

}  // namespace detc::runtime
