#include "tensor/strided.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace detc {
namespace {

/// One axis of a copy, with its steps in bytes.
struct Loop {
  int64_t count = 1;
  int64_t read_step = 0;
  int64_t write_step = 0;
};

template <int64_t kSize>
void copy_plane(const std::byte* from, std::byte* to, const Loop rows, const Loop columns) {
  if (columns.read_step == kSize && columns.write_step == kSize) {
    for (int64_t row = 0; row < rows.count; ++row) {
      std::memcpy(to + row * rows.write_step, from + row * rows.read_step, columns.count * kSize);
    }
    return;
  }
  // A band of rows at a time, so that a cache line is used up before it is evicted.
  constexpr int64_t kBand = 32;
  for (int64_t top = 0; top < rows.count; top += kBand) {
    const int64_t height = std::min(kBand, rows.count - top);
    for (int64_t column = 0; column < columns.count; ++column) {
      const std::byte* read = from + top * rows.read_step + column * columns.read_step;
      std::byte* write = to + top * rows.write_step + column * columns.write_step;
      for (int64_t row = 0; row < height; ++row) {
        std::memcpy(write + row * rows.write_step, read + row * rows.read_step, kSize);
      }
    }
  }
}

/// There are at least two loops.
template <int64_t kSize>
void copy_nest(const std::byte* from, std::byte* to, std::span<const Loop> loops) {
  if (loops.size() == 2) return copy_plane<kSize>(from, to, loops[0], loops[1]);
  for (int64_t i = 0; i < loops[0].count; ++i) {
    copy_nest<kSize>(from + i * loops[0].read_step, to + i * loops[0].write_step, loops.subspan(1));
  }
}

bool lies_densely(const Strided& view) {
  const Dims strides = strides_of(view.type.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (view.type.shape[axis] > 1 && view.strides[axis] != strides[axis]) return false;
  }
  return reinterpret_cast<uintptr_t>(view.first.get()) % size_of(view.type.dtype) == 0;
}

int64_t offset_of(const Dims& position, const Dims& strides) {
  return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
}

}  // namespace

Strided strided(const Tensor& tensor) {
  return {tensor.type(),
          strides_of(tensor.type().shape),
          {std::make_shared<const Tensor>(tensor), tensor.bytes().data()}};
}

Strided narrowed(Strided view, const Box& box) {
  view.advance(offset_of(box.start, view.strides));
  view.type.shape = box.size;
  return view;
}

Tensor dense(const Strided& view) {
  if (lies_densely(view)) return {view.type, view.first};
  Tensor copy(view.type);
  copy_into(copy, Dims(view.type.rank(), 0), view);
  return copy;
}

void copy_into(Tensor& target, const Dims& start, const Strided& view) {
  if (view.type.elements() == 0) return;
  const int64_t size = size_of(view.type.dtype);
  const Dims strides = strides_of(target.type().shape);
  std::vector<Loop> loops;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t count = view.type.shape[axis];
    if (count > 1) loops.push_back({count, view.strides[axis] * size, strides[axis] * size});
  }
  while (loops.size() < 2) loops.insert(loops.begin(), Loop());
  // The innermost loop follows the target, and the others follow the source.
  std::ranges::sort(loops.begin(), loops.end() - 1, std::greater(),
                    [](const Loop& loop) { return std::abs(loop.read_step); });
  const auto copy = size == 1   ? copy_nest<1>
                    : size == 2 ? copy_nest<2>
                    : size == 4 ? copy_nest<4>
                                : copy_nest<8>;
  copy(view.first.get(), target.mutable_data() + offset_of(start, strides) * size, loops);
}

}  // namespace detc
