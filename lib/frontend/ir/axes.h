#pragma once

#include <algorithm>
#include <numeric>

#include "frontend/ir/value_type.h"

// Small operations on lists of axes and sizes. `Entries` is `Dims` or `Shape`.
namespace detc {

/// first, first + 1, ..., last - 1.
inline Dims axis_range(int64_t first, int64_t last) {
  Dims axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

inline bool has_axis(const Dims& axes, int64_t axis) {
  return std::ranges::find(axes, axis) != axes.end();
}

/// Where `axis` stands in `axes`.
inline int64_t place_of(const Dims& axes, int64_t axis) {
  return std::ranges::find(axes, axis) - axes.begin();
}

/// The axes below `rank` that are not listed, ascending.
inline Dims other_axes(int64_t rank, const Dims& axes) {
  Dims others = axis_range(0, rank);
  std::erase_if(others, [&](int64_t axis) { return has_axis(axes, axis); });
  return others;
}

/// entries[axes[0]], entries[axes[1]], ...
template <class Entries = Dims>
Entries pick(const Entries& entries, const Dims& axes) {
  Entries picked;
  picked.reserve(axes.size());
  for (int64_t axis : axes) picked.push_back(entries[axis]);
  return picked;
}

template <class Entries = Dims>
Entries drop_axes(const Entries& entries, const Dims& axes) {
  return pick(entries, other_axes(std::ssize(entries), axes));
}

template <class Entries = Dims>
Entries with_entry(Entries entries, int64_t axis, const typename Entries::value_type& entry) {
  entries[axis] = entry;
  return entries;
}

template <class Entries = Dims>
Entries joined(Entries first, const std::type_identity_t<Entries>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The permutation that undoes `perm`.
inline Dims inverse_of(const Dims& perm) {
  Dims inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

template <class Entries>
bool all_equal_to(const Entries& entries, int64_t wanted) {
  return std::ranges::all_of(entries, [&](const auto& entry) { return entry == wanted; });
}

}  // namespace detc
