#include "backend/heroes/sorting.h"

#include <bit>
#include <limits>

#include "backend/emit/elements.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc {
namespace {

uint64_t low_bits(int count) { return count == 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

/// Where the key starts in the word. Whole halves of a word cost a GPU nothing to take apart.
int key_shift(RecordFormat format) {
  if (format.is_split()) return 0;
  return format.word() != format.key() ? 32 : format.index_bits;
}

/// An unsigned number that orders as `x` does: -0 equals +0, and every NaN is the largest.
Reg ascending_key(Reg x, DType key_dtype) {
  const DType dtype = x.dtype();
  const Reg bits = convert(as_unsigned(x), key_dtype);
  const uint64_t middle = sign_bit(dtype);
  if (!is_float(dtype)) return is_signed(dtype) ? bits ^ middle : bits;
  const Reg magnitude = bits & (middle - 1);
  const Reg number = select(bits >= middle, middle - magnitude, middle + magnitude);
  const uint64_t infinity = identity_bits(Combine::Min, dtype);
  return select(magnitude > infinity, constant(key_dtype, bit_mask(dtype)), number);
}

Reg operand_key(Frame& frame, const Index& element, RecordFormat format) {
  const Kernel& kernel = frame.kernel();
  const Reg key = ascending_key(Elements(frame, {element})[kernel.operands[0]], format.key());
  const bool descending = kernel.hero == Hero::TopK || kernel.node.get<SortAttributes>().descending;
  return splat((descending ? ~key : key) & low_bits(format.key_bits), width_of(element));
}

Record repack(const Record& record, RecordFormat format) {
  if (record.format == format) return record;
  const int dropped = record.format.key_bits - format.key_bits;
  const Reg key = format.key_bits == 0 ? constant(DType::U32, 0) : record.key() >> dropped;
  return Record::pack(format, key, record.index());
}

}  // namespace

int bits_to_count(int64_t count) { return int(std::bit_width(uint64_t(count - 1))); }

int digit_bits_for(int key_bits, int most) {
  return int(ceil_div(key_bits, ceil_div(key_bits, most)));
}

Record Record::pack(RecordFormat format, Reg key, Reg index) {
  if (format.is_split()) return {format, key, convert(index, DType::U32)};
  const Reg high = convert(key, format.word()) << key_shift(format);
  return {format, high | convert(convert(index, DType::U32), format.word()), {}};
}

Record Record::padding(RecordFormat format) {
  return pack(format, constant(format.key(), low_bits(format.key_bits)),
              constant(DType::U32, low_bits(format.index_bits)));
}

Reg Record::key() const { return convert(word >> key_shift(format), format.key()); }

Reg Record::index() const {
  return format.is_split() ? split_index : convert(word & low_bits(key_shift(format)), DType::U32);
}

Reg Record::digit(int bits, Reg first) const {
  const Reg shifted = first.defined() ? key() >> convert(first, format.key()) : key();
  return convert(shifted, DType::U32) & low_bits(bits);
}

Reg Record::precedes(const Record& other) const {
  if (!format.is_split()) return word < other.word;
  return select(word == other.word, split_index < other.split_index, word < other.word);
}

Lists Lists::operand(const Kernel& kernel) {
  const ValueType& type = kernel.operand_types[0];
  const int64_t length = type.shape.back().high();
  if (constexpr int64_t kLongest = std::numeric_limits<int32_t>::max(); length > kLongest) {
    fail("cannot sort ", length, " elements along one axis",
         kernel.names.empty() ? "" : cat(" for ", quote(kernel.names.back())), ": the limit is ",
         kLongest);
  }
  int key_bits = type.dtype == DType::Bool ? 1 : 8 * size_of(type.dtype);
  if (kernel.hero == Hero::ArgSort) {
    const int known = kernel.node.get<SortAttributes>().key_bits;
    if (known > 0) key_bits = std::min(key_bits, known);
  }
  const Size rows = product(std::span<const Size>(type.shape).first(type.shape.size() - 1));
  return {Place::Operand, {key_bits, bits_to_count(length)}, rows, type.shape.back()};
}

Lists Lists::result(const Kernel& kernel) {
  const Lists keys = operand(kernel);
  return {Place::Result, {0, keys.format.index_bits}, keys.rows, kernel.node.type.shape.back()};
}

Lists Lists::up_to(int64_t longest) const {
  Lists lists = *this;
  lists.length = min(length, longest);
  // Elsewhere the indices are not positions.
  if (place == Place::Operand) lists.format.index_bits = bits_to_count(lists.length.high());
  return lists;
}

int64_t reserve_workspace(Schedule& schedule, int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  const int64_t offset = schedule.workspace_bytes;
  schedule.workspace_bytes += round_up(bytes, kAlignment);
  return offset;
}

Lists reserve_lists(Schedule& schedule, const Lists& like, const Size& length,
                    int64_t most_records) {
  Lists lists{Lists::Place::Workspace, like.format, like.rows, length};
  const int64_t records = std::min((like.rows * length).high(), most_records);
  lists.offset = reserve_workspace(schedule, records * like.format.bytes());
  return lists;
}

std::vector<RadixPass> plan_radix_passes(Schedule& schedule, const Lists& from, const Lists& to,
                                         int most_bits) {
  std::vector<RadixPass> passes;
  for (Lists source = from; source.format.key_bits > 0; source = passes.back().to) {
    const int bits = digit_bits_for(source.format.key_bits, most_bits);
    Lists target = source;
    target.format.key_bits -= bits;
    if (target.format.key_bits == 0) {
      target = to;
    } else if (!passes.empty() && passes.back().from.place == Lists::Place::Workspace) {
      target.offset = passes.back().from.offset;
    } else {
      target = reserve_lists(schedule, target, target.length);
    }
    passes.push_back({source, target, bits});
  }
  return passes;
}

List::List(Frame& frame, const Lists& lists, const Index& row)
    : frame_(frame),
      place_(lists.place),
      format_(lists.format),
      length_(lists.length),
      first_(row * lists.pitch) {
  if (place_ != Lists::Place::Workspace) return;
  words_ = (frame.workspace() + lists.offset).as(format_.word());
  if (format_.is_split()) {
    split_indices_ = frame.address(words_, lists.rows * lists.pitch).as(DType::U32);
  }
}

List::List(Frame& frame, RecordFormat format, const Size& length)
    : frame_(frame),
      format_(format),
      length_(length),
      words_(frame.allocate(format.word(), length.high())) {
  if (format.is_split()) split_indices_ = frame.allocate(DType::U32, length.high());
}

List List::as(RecordFormat format) const {
  List list = *this;
  list.format_ = format;
  list.words_ = words_.as(format.word());
  return list;
}

List List::up_to(int64_t longest) const {
  List list = *this;
  list.length_ = min(length_, longest);
  return list;
}

Record List::read(const Index& position) const {
  const int width = width_of(position);
  if (place_ == Lists::Place::Operand) {
    return Record::pack(format_, operand_key(frame_, first_ + position, format_),
                        frame_.value(position));
  }
  const Index first = first_ + position - lanes(width);
  const auto from = [&](Pointer array) { return load(frame_.address(array, first), width); };
  return {format_, from(words_), format_.is_split() ? from(split_indices_) : Reg()};
}

Record List::read_padded(const Index& position) const {
  if (position.low() >= length_.high()) return Record::padding(format_);
  Record record = read(frame_.clamp(position, length_));
  if (const Reg inside = frame_.holds({position, length_}); inside.defined()) {
    record.word = select(inside, record.word, Record::padding(format_).word);
  }
  return record;
}

void List::write(const Index& position, const Record& record) const {
  const Index first = first_ + position - lanes(width_of(position));
  const auto put = [&] {
    if (place_ == Lists::Place::Result) {
      const Pointer result = frame_.parameter(0);
      return store(frame_.address(result, first), convert(record.index(), result.dtype()));
    }
    const Record packed = repack(record, format_);
    store(frame_.address(words_, first), packed.word);
    if (format_.is_split()) store(frame_.address(split_indices_, first), packed.split_index);
  };
  width_of(position) > 1 ? put() : frame_.only_if({position, length_}, put);
}

}  // namespace detc
