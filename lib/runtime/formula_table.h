#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "tensor/formula.h"

namespace detc::runtime {

/// Formulas that are evaluated together, each distinct one once. They must outlive the table.
class FormulaTable {
 public:
  /// Gives the place of its value.
  size_t add(const Formula& formula) {
    const auto [entry, is_new] = places_.try_emplace(formula.text(), entries_.size());
    if (is_new) entries_.push_back({&formula});
    return entry->second;
  }

  /// Allocates nothing, unless it throws.
  void evaluate(const DimValues& dims) {
    for (Entry& entry : entries_) entry.value = entry.formula->evaluate(dims);
  }

  int64_t operator[](size_t place) const { return entries_[place].value; }

 private:
  struct Entry {
    const Formula* formula;
    int64_t value = 0;
  };

  std::vector<Entry> entries_;
  std::map<std::string_view, size_t> places_;
};

}  // namespace detc::runtime
