#include "frontend/ops/selection/steps.h"

#include <array>
#include <bit>

#include "frontend/control/measure.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "frontend/ops/limits.h"

namespace detc::selection {
namespace {

Value value_of(const Arg& arg, Value other) {
  const auto* size = std::get_if<Size>(&arg.content);
  return size != nullptr ? filled(other.builder(), {other.dtype(), {}}, *size)
                         : std::get<Value>(arg.content);
}

Value broadcast_and_apply(Op op, std::vector<Value> operands) {
  Shape shape;
  for (Value operand : operands) shape = common_shape(operand.builder(), shape, operand.shape());
  for (Value& operand : operands) operand = broadcast_to(operand, shape);
  return elementwise(op, operands);
}

Value scatter(Value x, Value slots, Value updates, Combine combine) {
  const Indexing indexing{axis_range(0, slots.rank()), {0}, {x.shape()[0] - 1}, {-1}};
  return x.builder().add(Op::Scatter, x.type(), {x, updates, slots},
                         ScatterAttributes{indexing, combine});
}

Value scan(Value x, Combine combine) {
  return x.builder().add(Op::Scan, x.type(), {x}, ScanAttributes{0, combine});
}

/// Entry i cuts each word into fields of 2^i bits, which hold how many of those bits are set.
std::array<Value, 5> field_counts(Value words) {
  const Value twos = words - ((words >> 1) & 0x55555555);
  const Value fours = (twos & 0x33333333) + ((twos >> 2) & 0x33333333);
  const Value eights = (fours + (fours >> 4)) & 0x0F0F0F0F;
  return {words, twos, fours, eights, (eights + (eights >> 8)) & 0x00FF00FF};
}

/// The place of the set bit that has `rank` of them below it, by halving the word five times.
Value place_of_bit(Value words, Value rank) {
  const std::array<Value, 5> counts = field_counts(words);
  Value place = filled(words.builder(), words.type(), 0);
  for (int level = 4; level >= 0; --level) {
    const int64_t width = int64_t{1} << level;
    const Value in_lower_half = (counts[level] >> place) & ((int64_t{1} << width) - 1);
    const Value stays = rank < in_lower_half;
    rank = where(stays, rank, rank - in_lower_half);
    place = where(stays, place, place + width);
  }
  return place;
}

}  // namespace

Value apply(Op op, Value a, const Arg& b) { return broadcast_and_apply(op, {a, value_of(b, a)}); }

Value where(Value condition, Value a, const Arg& b) {
  return broadcast_and_apply(Op::Select, {condition, a, value_of(b, a)});
}

DType index_dtype(const Size& count) {
  return count.high() <= INT32_MAX - 2 * kWordBits ? DType::I32 : DType::I64;
}

Value filled(Builder& builder, const ValueType& type, const Size& number) {
  if (number.is_fixed()) {
    return builder.splat(type, convert_bits(number.fixed(), DType::I64, type.dtype));
  }
  return broadcast(convert(builder.size(number), type.dtype), type.shape, {});
}

Value counting(Builder& builder, const Size& count, DType dtype) {
  return builder.iota({dtype, {count}}, 0);
}

Value flattened(Value x) { return reshape(x, {x.type().elements()}); }

Value unsqueezed(Value x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value take(Value x, Value places, int64_t axis) {
  const int64_t after = axis + places.rank();
  ValueType type{x.dtype(), drop_axes(x.shape(), {axis})};
  type.shape.insert(type.shape.begin() + axis, places.shape().begin(), places.shape().end());
  if (is_empty(type.shape) || is_empty(x.shape())) return x.builder().splat(type, 0);
  const Dims follows = joined(joined(axis_range(0, axis), {-1}), axis_range(after, type.rank()));
  return x.builder().add(Op::Gather, type, {x, places},
                         Indexing{axis_range(axis, after), {axis}, {x.shape()[axis] - 1}, follows});
}

Value raised(Value x, Value slots, Value updates) {
  return scatter(x, slots, updates, Combine::Max);
}

Value histogram(Value slots, const Size& count) {
  Builder& builder = slots.builder();
  return scatter(filled(builder, {slots.dtype(), {count}}, 0), slots,
                 filled(builder, slots.type(), 1), Combine::Add);
}

Value order_of(Value keys, const SortAttributes& how) {
  return keys.builder().add(Op::ArgSort, {index_dtype(keys.shape()[0]), keys.shape()}, {keys}, how);
}

Value order_below(Value keys, const Size& count) {
  const int bits = int(std::bit_width(uint64_t(std::max<int64_t>(count.high() - 1, 1))));
  return order_of(convert(keys, bits <= 32 ? DType::U32 : DType::U64), {.key_bits = bits});
}

Value offsets_of(Value counts) {
  const Value zero = counts.builder().splat({counts.dtype(), {}}, 0);
  return scan(pad(counts, zero, {1}, {0}, {0}), Combine::Add);
}

Value packed(Value flags) {
  const Value places = counting(flags.builder(), kWordBits, DType::U32);
  return reduce(convert(flags, DType::U32) << places, {flags.rank() - 1}, Combine::Add);
}

Value count_bits(Value words) {
  const Value halves = field_counts(words).back();
  return (halves + (halves >> 16)) & 0x3F;
}

Items items_of(Value counts, const Found& total) {
  Builder& builder = counts.builder();
  const Size owners = counts.shape()[0];
  const Value offsets = offsets_of(counts);
  const Size size = measure(slice_axis(offsets, 0, owners, owners + 1), total.name, total.dim);
  // Each owner marks its first item. Those that have none share that slot with a later owner.
  const Value marks =
      raised(filled(builder, {counts.dtype(), {size}}, 0), slice_axis(offsets, 0, 0, owners),
             counting(builder, owners, counts.dtype()));
  const Value owner = scan(marks, Combine::Max);
  return {owner, counting(builder, size, counts.dtype()) - take(offsets, owner)};
}

// One pass packs the flags. All later work is for a word or for a flag that is set.
Value places_of(Value flags, const Found& count) {
  const DType dtype = index_dtype(flags.shape()[0]);
  const Size length = ceil_div(flags.shape()[0], kWordBits);
  const Value words =
      packed(reshape(pad_axis(flags, 0, length * kWordBits, 0), {length, kWordBits}));
  const auto [word, rank] = items_of(convert(count_bits(words), dtype), count);
  const Value bit = place_of_bit(take(words, word), convert(rank, DType::U32));
  return word * kWordBits + convert(bit, dtype);
}

}  // namespace detc::selection
