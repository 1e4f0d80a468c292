#pragma once

#include <algorithm>
#include <numeric>

#include "tensor/tensor.h"

// Small operations on lists of axes and sizes.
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
inline Dims pick(const Dims& entries, const Dims& axes) {
  Dims picked;
  picked.reserve(axes.size());
  for (int64_t axis : axes) picked.push_back(entries[axis]);
  return picked;
}

inline Dims drop_axes(const Dims& entries, const Dims& axes) {
  return pick(entries, other_axes(std::ssize(entries), axes));
}

inline Dims with_entry(Dims entries, int64_t axis, int64_t entry) {
  entries[axis] = entry;
  return entries;
}

inline Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The permutation that undoes `perm`.
inline Dims inverse_of(const Dims& perm) {
  Dims inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

inline bool all_equal_to(const Dims& entries, int64_t wanted) {
  return std::ranges::count(entries, wanted) == std::ssize(entries);
}

}  // namespace detc
