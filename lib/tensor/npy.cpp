#include "tensor/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "support/error.h"
#include "support/printable.h"
#include "tensor/tensor_file.h"

namespace detc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
  size_t data_start = 0;
};

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The text from the value of `key` onwards, in the Python dictionary that a header is.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t place = dictionary.find(key);
  if (place == std::string_view::npos) fail("the .npy header has no ", quote(key));
  return skip(dictionary.substr(place + key.size()), "'\": ");
}

/// `descr` starts with a byte order, a kind and a size, such as "<f4".
DType parse_descr(std::string_view descr) {
  if (descr.starts_with('[')) fail("structured arrays are not supported");
  descr = descr.substr(0, descr.find_first_of("'\""));
  const std::string_view code = skip(descr, "<>|=");
  for (const DType dtype : kDTypes) {
    if (dtype != DType::BF16 && code == cat(to_string(dtype).front(), size_of(dtype))) return dtype;
  }
  fail("the array's dtype, ", quote(descr), ", is not supported",
       code == "V2" ? "\n  hint: .npy has no bf16; save it as .safetensors"
       : code == "O"
           ? "\n  hint: it holds Python objects, such as a dict or lists of unequal lengths"
           : "");
}

Dims parse_shape(std::string_view text) {
  constexpr const char* kComplaint = "the shape in the .npy header is not a tuple of sizes";
  if (!text.starts_with('(')) fail(kComplaint);
  Dims shape;
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, "L, ")) {
    const auto [end, status] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (status != std::errc()) fail(kComplaint);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

Header parse_header(std::string_view contents) {
  if (!contents.starts_with(kMagic)) {
    refuse_other_formats(contents, "an .npy file");
    fail("this is not an .npy file: it does not start with \\x93NUMPY");
  }
  constexpr size_t kLengthStart = kMagic.size() + 2;
  constexpr const char* kTruncated = "the file is truncated inside its header";
  if (contents.size() < kLengthStart + sizeof(uint32_t)) fail(kTruncated);
  const int version = static_cast<unsigned char>(contents[kMagic.size()]);
  if (version < 1 || version > 3) fail("version ", version, " of the .npy format is not supported");
  const size_t length_bytes = version == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, contents.data() + kLengthStart, length_bytes);
  const size_t start = kLengthStart + length_bytes;
  if (length > contents.size() - start) fail(kTruncated);

  const std::string_view dictionary = contents.substr(start, length);
  const std::string_view descr = value_of(dictionary, "descr");
  const std::string_view order = value_of(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    fail("fortran_order in the .npy header is neither True nor False");
  }
  const DType dtype = parse_descr(descr);
  return {.type = {dtype, parse_shape(value_of(dictionary, "shape"))},
          .big_endian = descr.starts_with('>'),
          .fortran_order = order.starts_with("True"),
          .data_start = start + length};
}

/// The row-major, little-endian form of the elements that `stored` holds as `header` says.
Tensor rearranged(const Tensor& stored, const Header& header) {
  const Dims& shape = header.type.shape;
  Dims strides = strides_of(shape);
  if (header.fortran_order) {
    strides = strides_of({shape.rbegin(), shape.rend()});
    std::ranges::reverse(strides);
  }
  const int unused_bits = 64 - 8 * size_of(header.type.dtype);
  Tensor result(header.type);
  Dims index(shape.size());
  int64_t source = 0;
  for (int64_t element = 0, count = header.type.elements(); element < count; ++element) {
    const uint64_t bits = stored.bits(source);
    result.set_bits(element, header.big_endian ? __builtin_bswap64(bits) >> unused_bits : bits);
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) try {
  const auto file = map_file(path);
  const Header header = parse_header(file->text());
  const std::optional<int64_t> bytes = checked_bytes(header.type);
  if (!bytes) fail("no array can be ", header.type);
  const auto present = static_cast<int64_t>(file->text().size() - header.data_start);
  if (present < *bytes) {
    fail("the file is truncated: ", header.type, " takes ", *bytes, " bytes, and it has ", present);
  }
  Tensor stored = tensor_in(file, header.data_start, header.type);
  const bool as_stored = !header.big_endian && !(header.fortran_order && header.type.rank() > 1);
  if (as_stored || *bytes == 0) return stored;
  return rearranged(stored, header);
} catch (const Error& error) {
  throw error.at(printable(path.native()));
}

}  // namespace detc
