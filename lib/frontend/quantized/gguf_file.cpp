#include "frontend/quantized/gguf_file.h"

#include <algorithm>
#include <bit>

#include "frontend/quantized/gguf_types.h"
#include "support/error.h"
#include "support/printable.h"
#include "tensor/tensor_file.h"

namespace detc {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr uint64_t kMaxEntries = 1'000'000;
constexpr uint32_t kMaxAxes = 8;
constexpr size_t kMaxNameBytes = UINT16_MAX;  // The format's own limit on keys.
constexpr int64_t kDefaultAlignment = 32, kMaxAlignment = int64_t{1} << 31;

void read_start(GgufCursor& cursor, std::string_view contents) {
  if (!contents.starts_with(kMagic)) {
    refuse_other_formats(contents, "a GGUF file");
    fail("this is not a GGUF file: it does not start with ", quote(kMagic));
  }
  cursor.take(kMagic.size());
  const auto version = cursor.number<uint32_t>();
  const auto is_known = [](uint32_t number) { return number == 2 || number == 3; };
  if (is_known(__builtin_bswap32(version))) fail("big-endian GGUF files are not supported");
  if (!is_known(version)) fail("the file has GGUF version ", version, ", and detc reads 2 and 3");
}

uint64_t read_count(GgufCursor& cursor, std::string_view what) {
  const auto count = cursor.number<uint64_t>();
  if (count > kMaxEntries) {
    fail("the file declares ", count, ' ', what, ", and the limit is ", kMaxEntries);
  }
  return count;
}

std::string_view read_name(GgufCursor& cursor) {
  const std::string_view name = cursor.text();
  if (name.size() > kMaxNameBytes) {
    fail("the header has a name of ", name.size(), " bytes, and the limit is ", kMaxNameBytes);
  }
  return name;
}

}  // namespace

GgufFile::GgufFile(const std::filesystem::path& path)
    : origin_(printable(path.native())), file_(map_file(path)) {
  try {
    read_header();
    check_places();
  } catch (const Error& error) {
    throw error.at(origin_);
  }
}

void GgufFile::read_header() {
  GgufCursor cursor(file_->text());
  read_start(cursor, file_->text());
  const uint64_t tensors = read_count(cursor, "tensors"), keys = read_count(cursor, "keys");
  while (metadata_.size() < keys) {
    const std::string_view key = read_name(cursor);
    if (!metadata_.emplace(key, cursor.value(cursor.kind())).second) {
      fail("the metadata has the key ", quote(key), " twice");
    }
  }
  while (entries_.size() < tensors) {
    const std::string_view name = read_name(cursor);
    if (!entries_.emplace(name, read_entry(cursor, name)).second) {
      fail("two tensors are named ", quote(name));
    }
  }
  data_start_ = round_up(int64_t(file_->text().size() - cursor.left()), alignment());
}

GgufFile::Entry GgufFile::read_entry(GgufCursor& cursor, std::string_view name) {
  const auto rank = cursor.number<uint32_t>();
  if (rank > kMaxAxes) {
    fail("tensor ", quote(name), " has ", rank, " axes, and the limit is ", kMaxAxes);
  }
  Entry entry{.shape = Dims(rank)};
  for (uint32_t axis = rank; axis-- > 0;) entry.shape[axis] = cursor.number<int64_t>();
  entry.type = cursor.number<uint32_t>();
  entry.begin = cursor.number<uint64_t>();
  if (!checked_bytes({DType::F32, entry.shape})) {
    fail("tensor ", quote(name), " has the impossible shape [", join(entry.shape), ']');
  }
  const GgufType* type = find_gguf_type(entry.type);
  if (type == nullptr) return entry;
  const int64_t row = rank == 0 ? 1 : entry.shape.back();
  if (row % type->elements != 0) {
    fail("tensor ", quote(name), " has rows of ", row, " elements, and ", type->name,
         " needs a multiple of ", type->elements);
  }
  entry.bytes = product(entry.shape) / type->elements * type->bytes;
  return entry;
}

int64_t GgufFile::alignment() const {
  const auto given = metadata_.find("general.alignment");
  if (given == metadata_.end()) return kDefaultAlignment;
  const int64_t bytes = given->second.integer().value_or(0);
  if (bytes < 1 || bytes > kMaxAlignment || !std::has_single_bit(uint64_t(bytes))) {
    fail(quote(given->first), " is not a power of 2, up to 2^31");
  }
  return bytes;
}

void GgufFile::check_places() const {
  const uint64_t size = file_->text().size(), room = size - std::min(size, data_start_);
  const uint64_t multiple = alignment();
  std::map<uint64_t, std::string_view> starts;
  const auto overlap = [](std::string_view a, std::string_view b) {
    fail("tensors ", quote(a), " and ", quote(b), " overlap");
  };
  for (const auto& [name, entry] : entries_) {
    if (entry.bytes == 0) continue;
    if (entry.begin > room || entry.bytes > room - entry.begin) {
      fail("the file is truncated: tensor ", quote(name), " has ", entry.bytes, " bytes at offset ",
           entry.begin, ", and the data has ", room);
    }
    if (entry.begin % multiple != 0) {
      fail("tensor ", quote(name), " has the offset ", entry.begin, ", which is not a multiple of ",
           "the alignment, ", multiple);
    }
    if (!starts.emplace(entry.begin, name).second) overlap(starts.at(entry.begin), name);
  }
  for (const auto& [begin, name] : starts) {
    const auto next = starts.upper_bound(begin);
    if (next != starts.end() && next->first < begin + entries_.at(name).bytes) {
      overlap(name, next->second);
    }
  }
}

std::vector<std::string> GgufFile::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.emplace_back(name);
  return names;
}

Tensor GgufFile::get(const std::string& name) const try {
  const Entry& entry = entries_.at(name);
  const GgufType* type = find_gguf_type(entry.type);
  if (type == nullptr) {
    std::vector<std::string_view> known;
    for (const GgufType& each : gguf_types()) known.push_back(each.name);
    fail("tensor ", quote(name), " has the type ", gguf_type_name(entry.type),
         ", which is not supported\n  hint: detc reads ", join(known));
  }
  if (entry.bytes == 0) return Tensor({type->dtype, entry.shape});
  const uint64_t offset = data_start_ + entry.begin;
  if (type->unpack == nullptr) return tensor_in(file_, offset, {type->dtype, entry.shape});
  const Tensor stored = tensor_in(file_, offset, {DType::U8, {int64_t(entry.bytes)}});
  return value_of(type->unpack(stored, entry.shape));
} catch (const Error& error) {
  throw error.at(origin_);
}

}  // namespace detc
