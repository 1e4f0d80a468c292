#include "frontend/quantized/gguf_types.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "frontend/quantized/rows.h"
#include "support/text.h"

namespace detc {
namespace {

/// The elements of a group in Q8_0 and its like, and in the K types.
constexpr int kSmall = 32, kLarge = 256;

template <size_t N>
using Bytes = std::array<uint8_t, N>;
using Half = Bytes<2>;

template <size_t N>
Bytes<N> less(Bytes<N> codes, int zero) {
  for (uint8_t& code : codes) code = uint8_t(code - zero);
  return codes;
}

/// The fields of `Bits` bits. Each run of `Run` bytes gives its lowest fields, then its next ones.
template <int Bits, size_t Run, size_t N>
Bytes<N * 8 / Bits> fields(const Bytes<N>& packed) {
  Bytes<N * 8 / Bits> all{};
  size_t count = 0;
  for (size_t run = 0; run < N; run += Run) {
    for (int shift = 0; shift < 8; shift += Bits) {
      for (size_t i = 0; i < Run; ++i) all[count++] = packed[run + i] >> shift & ((1 << Bits) - 1);
    }
  }
  return all;
}

template <size_t N>
Bytes<N> above_nibbles(const Bytes<N>& high, Bytes<N> low) {
  for (size_t i = 0; i < N; ++i) low[i] |= high[i] << 4;
  return low;
}

/// A tensor's groups. Each part of them, such as the codes, becomes a tensor of its own.
template <class Group>
class Groups {
 public:
  Groups(Tensor stored, Dims shape) : stored_(std::move(stored)), shape_(std::move(shape)) {}

  /// `read` gives the part's bytes in one group, and `name` tells it from the other parts.
  template <class Read>
  Tensor part(std::string_view name, DType dtype, Read read,
              std::optional<IntegerRange> bounds = {}) const {
    using Part = std::remove_cvref_t<std::invoke_result_t<Read, const Group&>>;
    constexpr int64_t kBytes = sizeof(Part);
    TensorType type{dtype, shape_};
    type.shape.back() = shape_.back() / Group::kElements * (kBytes / size_of(dtype));
    const auto fill = [stored = stored_, dtype, read](int64_t first, int64_t count,
                                                      std::byte* out) {
      const std::byte* groups = stored.bytes().data();
      const int64_t end = (first + count) * size_of(dtype);
      for (int64_t place = first * size_of(dtype); place < end;) {
        Group group;
        std::memcpy(&group, groups + place / kBytes * sizeof group, sizeof group);
        const Part bytes = std::invoke(read, group);
        const int64_t length = std::min(kBytes - place % kBytes, end - place);
        std::memcpy(out, &bytes[place % kBytes], length);
        out += length;
        place += length;
      }
    };
    const auto recipe =
        recipe_of_rows(type, cat(name, " of ", Group::kName, ' ', identity_of(stored_)), fill);
    recipe->bounds = bounds;
    return deferred_if_large(recipe);
  }

  Tensor codes(DType dtype) const {
    const int64_t count = 1 << Group::kBits, low = is_signed(dtype) ? -count / 2 : 0;
    return part("codes", dtype, &Group::codes, IntegerRange{low, low + count - 1});
  }
  Tensor scales() const { return part("scales", DType::F16, &Group::scale); }

 private:
  Tensor stored_;
  Dims shape_;
};

// Each group as it lies in the file.

struct Q80 {
  static constexpr std::string_view kName = "Q8_0";
  static constexpr int kElements = kSmall, kBits = 8;
  Half scale;
  Bytes<32> codes;
};

struct Q40 {
  static constexpr std::string_view kName = "Q4_0";
  static constexpr int kElements = kSmall, kBits = 4;
  Half scale;
  Bytes<16> low;
  auto codes() const { return less(fields<4, 16>(low), 8); }
};

struct Q41 {
  static constexpr std::string_view kName = "Q4_1";
  static constexpr int kElements = kSmall, kBits = 4;
  Half scale, offset;
  Bytes<16> low;
  auto codes() const { return fields<4, 16>(low); }
};

struct Q50 {
  static constexpr std::string_view kName = "Q5_0";
  static constexpr int kElements = kSmall, kBits = 5;
  Half scale;
  Bytes<4> high;
  Bytes<16> low;
  auto codes() const { return less(above_nibbles(fields<1, 1>(high), fields<4, 16>(low)), 16); }
};

struct Q51 {
  static constexpr std::string_view kName = "Q5_1";
  static constexpr int kElements = kSmall, kBits = 5;
  Half scale, offset;
  Bytes<4> high;
  Bytes<16> low;
  auto codes() const { return above_nibbles(fields<1, 1>(high), fields<4, 16>(low)); }
};

struct Q4K {
  static constexpr std::string_view kName = "Q4_K";
  static constexpr int kElements = kLarge, kBits = 4;
  Half scale, depth;
  Bytes<12> factors;
  Bytes<128> low;
  auto codes() const { return fields<4, 32>(low); }
};

struct Q5K {
  static constexpr std::string_view kName = "Q5_K";
  static constexpr int kElements = kLarge, kBits = 5;
  Half scale, depth;
  Bytes<12> factors;
  Bytes<32> high;
  Bytes<128> low;
  auto codes() const { return above_nibbles(fields<1, 32>(high), fields<4, 32>(low)); }
};

struct Q6K {
  static constexpr std::string_view kName = "Q6_K";
  static constexpr int kElements = kLarge, kBits = 6;
  Bytes<128> low;
  Bytes<64> high;
  Bytes<16> factors;
  Half scale;
  auto codes() const { return less(above_nibbles(fields<2, 32>(high), fields<4, 64>(low)), 32); }
};

/// code * scale.
template <class Group>
BlockedTensor unpack_scaled(const Tensor& stored, const Dims& shape) {
  const Groups<Group> groups(stored, shape);
  return {groups.codes(DType::I8), groups.scales(), {}, kSmall};
}

/// code * scale + offset.
template <class Group>
BlockedTensor unpack_shifted(const Tensor& stored, const Dims& shape) {
  const Groups<Group> groups(stored, shape);
  return {groups.codes(DType::U8), groups.scales(),
          groups.part("offsets", DType::F16, &Group::offset), kSmall};
}

/// The 6-bit factors of a group's scale (`Which` = 0) or of its depth (1). The first four have
/// bytes of their own, whose top bits complete the nibbles of the other four.
template <class Group, int Which>
Bytes<8> six_bit_factors(const Group& group) {
  Bytes<8> all{};
  for (int i = 0; i < 4; ++i) {
    const uint8_t own = group.factors[4 * Which + i];
    all[i] = own & 63;
    all[4 + i] = (group.factors[8 + i] >> (4 * Which) & 15) | own >> 6 << 4;
  }
  return all;
}

/// code * (factor * scale) - factor * depth.
template <class Group>
BlockedTensor unpack_factored(const Tensor& stored, const Dims& shape) {
  const Groups<Group> groups(stored, shape);
  const auto negated = [](const Group& g) { return Half{g.depth[0], uint8_t(g.depth[1] ^ 0x80)}; };
  const BlockedTensor scales{groups.part("scale factors", DType::U8, six_bit_factors<Group, 0>),
                             groups.scales(),
                             {},
                             kLarge / kSmall};
  const BlockedTensor offsets{groups.part("depth factors", DType::U8, six_bit_factors<Group, 1>),
                              groups.part("offsets", DType::F16, negated),
                              {},
                              kLarge / kSmall};
  return {groups.codes(DType::U8), value_of(scales), value_of(offsets), kSmall};
}

/// code * (factor * scale), with a factor for each 16 codes.
BlockedTensor unpack_q6k(const Tensor& stored, const Dims& shape) {
  constexpr int kBlock = 16;
  const Groups<Q6K> groups(stored, shape);
  const BlockedTensor scales{
      groups.part("factors", DType::I8, &Q6K::factors), groups.scales(), {}, kLarge / kBlock};
  return {groups.codes(DType::I8), value_of(scales), {}, kBlock};
}

template <class Group>
constexpr GgufType quantized_type(uint32_t number, decltype(GgufType::unpack) unpack) {
  return {number, Group::kName, DType::F32, Group::kElements, sizeof(Group), unpack};
}

constexpr GgufType kTypes[] = {
    {0, "F32", DType::F32, 1, 4},
    {1, "F16", DType::F16, 1, 2},
    {30, "BF16", DType::BF16, 1, 2},
    quantized_type<Q80>(8, unpack_scaled<Q80>),
    quantized_type<Q40>(2, unpack_scaled<Q40>),
    quantized_type<Q41>(3, unpack_shifted<Q41>),
    quantized_type<Q50>(6, unpack_scaled<Q50>),
    quantized_type<Q51>(7, unpack_shifted<Q51>),
    quantized_type<Q4K>(12, unpack_factored<Q4K>),
    quantized_type<Q5K>(13, unpack_factored<Q5K>),
    quantized_type<Q6K>(14, unpack_q6k),
};

constexpr std::pair<uint32_t, std::string_view> kOtherTypes[] = {
    {9, "Q8_1"},     {10, "Q2_K"},  {11, "Q3_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"},
    {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {23, "IQ4_XS"},
    {24, "I8"},      {25, "I16"},   {26, "I32"},    {27, "I64"},   {28, "F64"},     {29, "IQ1_M"},
    {34, "TQ1_0"},   {35, "TQ2_0"}, {39, "MXFP4"},  {40, "NVFP4"}, {41, "Q1_0"},
};

}  // namespace

std::span<const GgufType> gguf_types() { return kTypes; }

const GgufType* find_gguf_type(uint32_t number) {
  const auto* found = std::ranges::find(kTypes, number, &GgufType::number);
  return found != std::end(kTypes) ? found : nullptr;
}

std::string gguf_type_name(uint32_t number) {
  if (const GgufType* type = find_gguf_type(number)) return std::string(type->name);
  for (const auto& [other, name] : kOtherTypes) {
    if (other == number) return std::string(name);
  }
  return cat("number ", number);
}

}  // namespace detc
