#include "frontend/quantized/quantizer.h"

#include <algorithm>
#include <cstring>

#include "frontend/quantized/floats.h"
#include "frontend/quantized/rows.h"
#include "support/text.h"
#include "tensor/float16.h"

namespace detc {
namespace {

constexpr float kQ8Peak = 127, kQ4Peak = -8;
constexpr int kQ4Zero = 8;

/// The bits of the largest magnitude. Those of a NaN are above all others.
template <class Bits>
Bits largest_bits(std::span<const std::byte> bytes) {
  Bits largest = 0;
  for (size_t place = 0; place < bytes.size(); place += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[place], sizeof bits);
    largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
  }
  return largest;
}

float largest_magnitude(std::span<const std::byte> bytes, DType dtype) {
  if (dtype == DType::F32) return std::bit_cast<float>(largest_bits<int32_t>(bytes));
  const auto bits = uint16_t(largest_bits<int16_t>(bytes));
  return dtype == DType::F16 ? f16_to_f32(bits) : bf16_to_f32(bits);
}

float scale_of(std::span<const float> block, Quantization format) {
  const float largest = largest_magnitude(std::as_bytes(block), DType::F32);
  if (format == Quantization::Q8) return largest / kQ8Peak;
  return *std::ranges::find_if(block, [&](float x) { return std::fabs(x) == largest; }) / kQ4Peak;
}

void write_codes(std::span<const float> block, Quantization format, std::byte* codes) {
  const float reciprocal = 1 / scale_of(block, format);
  const float factor = std::isfinite(reciprocal) ? reciprocal : 0;
  if (format == Quantization::Q8) {
    for (const float x : block) {
      const float scaled = x * factor;
      const int whole = int(scaled);
      *codes++ = std::byte(whole + int(2 * (scaled - float(whole))));  // Ties away from zero.
    }
  } else {
    for (const float x : block) {
      *codes++ = std::byte(std::min(int(x * factor + (kQ4Zero + 0.5f)), 15) - kQ4Zero);
    }
  }
}

/// Moves the entry at `from` to `to`.
Dims moved(Dims entries, int64_t from, int64_t to) {
  const int64_t entry = entries[from];
  entries.erase(entries.begin() + from);
  entries.insert(entries.begin() + to, entry);
  return entries;
}

/// Positions are those of the weight with its axis moved to the end.
struct Quantizer {
  Tensor weight;
  int64_t axis = 0;
  Quantization format = Quantization::Q8;

  int64_t depth() const { return weight.type().shape[axis]; }

  /// The elements of the blocks from `first` up to `end`, in the rows of `box`.
  Box blocks_in(Box box, int64_t first, int64_t end) const {
    box.start.back() = first * kQuantizedBlock;
    box.size.back() = std::min(end * kQuantizedBlock, depth()) - box.start.back();
    return box;
  }

  void for_each_block(const Box& box, const auto& visit) const {
    const int64_t last = weight.type().rank() - 1, length = box.size.back();
    const Strided part =
        read_box(weight, {moved(box.start, last, axis), moved(box.size, last, axis)});
    const Tensor rows =
        as_f32({{part.type.dtype, box.size}, moved(part.strides, axis, last), part.first});
    const std::span<const float> all = floats_of(rows);
    for (int64_t row = 0; row < std::ssize(all); row += length) {
      for (int64_t k = 0; k < length; k += kQuantizedBlock) {
        visit(all.subspan(row + k, std::min(kQuantizedBlock, length - k)));
      }
    }
  }

  Strided codes(const Box& box) const {
    const int64_t first = box.start.back(), end = first + box.size.back();
    const Box cover = blocks_in(box, first / kQuantizedBlock, ceil_div(end, kQuantizedBlock));
    Tensor result({DType::I8, cover.size});
    std::byte* out = result.mutable_data();
    for_each_block(cover, [&](std::span<const float> block) {
      write_codes(block, format, out);
      out += block.size();
    });
    Box inside = whole_box(box.size);
    inside.start.back() = first % kQuantizedBlock;
    return narrowed(strided(result), inside);
  }

  Strided scales(const Box& box) const {
    Tensor result({DType::F16, box.size});
    int64_t count = 0;
    for_each_block(blocks_in(box, box.start.back(), box.start.back() + box.size.back()),
                   [&](std::span<const float> block) {
                     result.set_bits(count++, f32_to_f16(scale_of(block, format)));
                   });
    return strided(result);
  }
};

}  // namespace

bool can_quantize(const Tensor& weight, Quantization format) {
  constexpr int64_t kChunkBytes = 1 << 20;
  const float peak = format == Quantization::Q8 ? kQ8Peak : kQ4Peak;
  bool fits = true;
  for_each_chunk(weight, kChunkBytes, [&](std::span<const std::byte> bytes) {
    const float scale = largest_magnitude(bytes, weight.type().dtype) / peak;
    return fits = std::isfinite(f16_to_f32(f32_to_f16(scale)));
  });
  return fits;
}

BlockedTensor quantized(const Tensor& weight, int64_t axis, Quantization format) {
  const Quantizer quantizer{weight, axis, format};
  const std::string source = cat(format, '(', weight.type(), identity_of(weight), ',', axis, ')');
  const auto part = [&](const TensorType& type, auto read, std::optional<IntegerRange> bounds) {
    const auto recipe = std::make_shared<Recipe>();
    recipe->type = type;
    recipe->read = std::bind_front(read, quantizer);
    recipe->identity = cat(source, " as ", type);
    recipe->cost = 1;
    recipe->bounds = bounds;
    return deferred_if_large(recipe);
  };
  Dims shape = moved(weight.type().shape, axis, weight.type().rank() - 1);
  const IntegerRange bounds = format == Quantization::Q8 ? IntegerRange{-INT8_MAX, INT8_MAX}
                                                         : IntegerRange{-kQ4Zero, kQ4Zero - 1};
  const Tensor codes = part({DType::I8, shape}, &Quantizer::codes, bounds);
  shape.back() = ceil_div(shape.back(), kQuantizedBlock);
  return {codes, part({DType::F16, shape}, &Quantizer::scales, {}), {}, kQuantizedBlock};
}

}  // namespace detc
