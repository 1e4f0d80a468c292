#pragma once

#include <optional>
#include <string>

#include "frontend/ir/value_type.h"

namespace detc::independence {

/// The dimension that is examined.
class Dimension {
 public:
  Dimension(const std::string& name, DimRange range)
      : name_(name), count_(Size::dim(name, range)) {}

  /// The number of slices.
  const Size& count() const { return count_; }
  bool is_in(const Size& size) const { return !size.is_fixed() && size.dims().contains(name_); }

  /// The axes whose sizes depend on it.
  Dims axes_of(const Shape& shape) const {
    Dims axes;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (is_in(shape[axis])) axes.push_back(axis);
    }
    return axes;
  }

  /// size / count, if that is exact and the same for any count.
  std::optional<Size> share_of(const Size& size) const {
    std::optional<Size> share = exact_quotient(size, count_);
    return share && !is_in(*share) ? share : std::nullopt;
  }

 private:
  std::string name_;
  Size count_;
};

}  // namespace detc::independence
