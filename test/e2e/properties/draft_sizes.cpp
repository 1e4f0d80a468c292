#include <algorithm>

#include "e2e/properties/draft.h"

namespace detc::test {

int64_t Draft::number(int64_t most) {
  if (one_in(60)) return 0;
  most = std::max<int64_t>(most, 1);
  if (one_in(2)) return between(1, std::min<int64_t>(most, 6));
  if (one_in(3)) return between(1, most);
  int64_t power = choose({8, 16, 32, 64, 256, 1024, 16384, 65536});
  while (power > most) power /= 2;
  return std::max<int64_t>(1, power + choose({-1, 0, 0, 1}));
}

/// An earlier one or a new one, cut down to `most` if it must be.
Size Draft::dimension(int64_t most) {
  constexpr size_t kMostDimensions = 4;
  const size_t count = ranges_.size() - twins_.size();
  if (count == 0 || (count < kMostDimensions && one_in(2))) {
    const int64_t high = std::max<int64_t>(one_in(2) ? most : number(most), 2);
    const DimRange range{one_in(5) ? below(high) : below(2), high};
    return Size::dim(ranges_.emplace(cat('n', count), range).first->first, range);
  }
  const auto& [name, range] = *ranges_.find(cat('n', below(int64_t(count))));
  Size size = Size::dim(name, range);
  if (range.high <= most) return size;
  return choose({min(size, most), size % (most + 1), ceil_div(size, ceil_div(range.high, most))});
}

Size Draft::size(int64_t most) {
  if (!found_.empty() && one_in(3)) {
    const auto& [name, range] = *std::next(found_.begin(), below(std::ssize(found_)));
    return min(Size::dim(name, range) + below(3), std::max<int64_t>(most, 1));
  }
  if (!ranged_ || most < 2 || below(5) < 2) return number(most);
  Size n = dimension(most);
  if (!one_in(3)) return n;
  const Size m = dimension(most), few = between(1, 4);
  const Size formula = choose({n + few, n + m, n + m, n * few, n * m, ceil_div(n, few),
                               max(n - few, 0), max(n, m), n - min(n, m)});
  return formula.high() <= 2 * most ? formula : n;
}

Size Draft::up_to(const Size& bound) {
  const int64_t most = std::max<int64_t>(bound.high(), 0);
  if (bound.is_fixed() && (!ranged_ || !one_in(6))) return below(most + 1);
  if (one_in(8)) return std::min(most, std::max<int64_t>(bound.low(), 0) + below(3));
  const Size some = size(most);
  return choose({min(bound, some), min(bound, some), max(bound - some, 0), bound / between(1, 3)});
}

Shape Draft::shape(int64_t rank) {
  Shape sizes;
  for (int64_t left = elements_; std::ssize(sizes) < rank;) {
    // The last axis drawn often takes what the others left, or large tensors would be rare.
    const bool is_last = std::ssize(sizes) == rank - 1;
    const bool fills = is_last && left > 1 && one_in(ranged_ ? 5 : 2);
    // A range mostly ends at all that it is offered.
    const int64_t offer = ranged_ && !is_last ? std::max<int64_t>(number(left), 4) : left;
    sizes.push_back(fills ? between(left / 2, left) : size(offer));
    left /= std::max<int64_t>(sizes.back().high(), 1);
  }
  return shuffled(sizes);
}

Size Draft::twin_of(const Size& size) {
  if (size.high() <= 1) return size;
  const DimRange range{std::max<int64_t>(size.low() - below(2), 0), size.high() + between(1, 3)};
  const std::string name = cat('t', twins_.size());
  twins_.emplace_back(name, size);
  ranges_[name] = range;
  return Size::dim(name, range);
}

DimValues Draft::draw_sizes(int draw) {
  DimValues sizes;
  for (const auto& [name, range] : ranges_) {
    const auto [low, high] = range;
    int64_t power = choose({4, 8, 16, 32, 64, 128, 256, 1024});
    while (power > high) power /= 2;
    const int64_t near = power + between(-1, 1), any = between(low, high);
    const auto size = choose<int64_t>({low, high, 1, between(2, 7), near, near, near, any, any});
    sizes[name] = draw == 0 ? high : draw == 1 ? low : std::clamp(size, low, high);
  }
  for (const auto& [name, size] : twins_) {
    sizes[name] = std::clamp(size.at(sizes), ranges_.at(name).low, ranges_.at(name).high);
  }
  return sizes;
}

}  // namespace detc::test
