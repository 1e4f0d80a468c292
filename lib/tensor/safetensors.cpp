#include "tensor/safetensors.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/printable.h"
#include "support/staging.h"
#include "tensor/tensor_file.h"

namespace detc {
namespace {

using nlohmann::json;

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";

std::string_view header_text(std::string_view contents) {
  if (contents.size() <= kLengthBytes || contents[kLengthBytes] != '{') {
    refuse_other_formats(contents, "a safetensors file");
  }
  if (contents.size() < kLengthBytes) {
    fail("the file is truncated: it has only ", contents.size(), " bytes");
  }
  uint64_t length = 0;
  std::memcpy(&length, contents.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    refuse_other_formats(contents, "a safetensors file");
    fail("this is not a safetensors file: it does not start with the length of a header");
  }
  if (length > contents.size() - kLengthBytes) {
    fail("the file is truncated: its header ends at byte ", kLengthBytes + length, " of ",
         contents.size());
  }
  return contents.substr(kLengthBytes, length);
}

/// The list of sizes under `key` in a tensor's description.
Dims sizes_in(const json& description, const char* key, const std::string& name) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX;
  };
  const auto list = description.find(key);
  if (list == description.end() || !list->is_array() || !std::ranges::all_of(*list, is_size)) {
    fail("tensor ", quote(name), " needs ", quote(key), ", a list of whole numbers from 0 up");
  }
  return list->get<Dims>();
}

std::string spelling_of(DType dtype) {
  std::string name = to_string(dtype);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return name;
}

std::string some_of(std::vector<std::string> names) {
  constexpr size_t kShown = 8;
  if (names.empty()) return "none";
  const size_t count = names.size();
  names.resize(std::min(count, kShown));
  std::ranges::transform(names, names.begin(), quote);
  return count > kShown ? cat(join(names), " and ", count - kShown, " more") : join(names);
}

std::string padded_text(const json& header) {
  constexpr int64_t kDataAlignment = 64;
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.resize(round_up(kLengthBytes + text.size(), kDataAlignment) - kLengthBytes, ' ');
  return text;
}

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path)
    : origin_(printable(path.native())), file_(map_file(path)) {
  try {
    read_header();
  } catch (const Error& error) {
    throw error.at(origin_);
  }
}

void SafetensorsFile::read_header() {
  const std::string_view text = header_text(file_->text());
  const json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) fail("the safetensors header is not a valid JSON object");
  const uint64_t data_start = kLengthBytes + text.size();

  for (const auto& [name, description] : header.items()) {
    if (name == kMetadataKey) continue;
    const auto dtype = description.find("dtype");
    if (dtype == description.end() || !dtype->is_string()) {
      fail("tensor ", quote(name), " needs a \"dtype\"");
    }
    const Dims offsets = sizes_in(description, "data_offsets", name);
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      fail("tensor ", quote(name), " has data_offsets [", join(offsets), "], not [begin, end]");
    }
    Entry entry{dtype->get<std::string>(), sizes_in(description, "shape", name),
                data_start + offsets[0], data_start + offsets[1]};
    if (entry.end > file_->text().size()) {
      fail("the file is truncated: tensor ", quote(name), " ends at byte ", entry.end, " of ",
           file_->text().size());
    }
    entries_.emplace(name, std::move(entry));
  }

  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> extents;
  for (const auto& [name, entry] : entries_) {
    if (entry.begin < entry.end) extents.emplace_back(entry.begin, entry.end, name);
  }
  std::ranges::sort(extents);
  const auto overlap = std::ranges::adjacent_find(
      extents, [](const auto& a, const auto& b) { return std::get<1>(a) > std::get<0>(b); });
  if (overlap != extents.end()) {
    fail("the data_offsets of tensors ", quote(std::get<2>(overlap[0])), " and ",
         quote(std::get<2>(overlap[1])), " overlap");
  }
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

Tensor SafetensorsFile::get(const std::string& name) const try {
  if (!contains(name))
    fail("there is no tensor ", quote(name), "; the file has ", some_of(names()));
  const Entry& entry = entries_.at(name);
  const std::optional<DType> dtype = parse_dtype(entry.dtype);
  if (!dtype) {
    fail("tensor ", quote(name), " has dtype ", quote(entry.dtype), ", which is not supported");
  }
  TensorType type{*dtype, entry.shape};
  if (checked_bytes(type) != static_cast<int64_t>(entry.end - entry.begin)) {
    fail("tensor ", quote(name), " is ", type, ", which does not match the ",
         entry.end - entry.begin, " bytes between its data_offsets");
  }
  return tensor_in(file_, entry.begin, std::move(type));
} catch (const Error& error) {
  throw error.at(origin_);
}

std::vector<NamedTensor> read_safetensors(const std::filesystem::path& path) {
  const SafetensorsFile file(path);
  std::vector<NamedTensor> tensors;
  for (const std::string& name : file.names()) tensors.push_back({name, file.get(name)});
  return tensors;
}

void write_safetensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  // The format allows no gaps, so the widest dtypes go first to keep every tensor aligned.
  std::vector<NamedTensor> ordered(tensors.begin(), tensors.end());
  std::ranges::sort(ordered, {}, [](const NamedTensor& named) {
    return std::pair(-size_of(named.tensor.type().dtype), std::string_view(named.name));
  });

  json header = json::object();
  int64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    if (name == kMetadataKey) fail("safetensors reserves the name ", quote(name));
    if (header.contains(name)) fail("cannot save two tensors as ", quote(name));
    header[name] = {{"dtype", spelling_of(tensor.type().dtype)},
                    {"shape", tensor.type().shape},
                    {"data_offsets", {offset, offset + tensor.type().bytes()}}};
    offset += tensor.type().bytes();
  }

  const std::string text = padded_text(header);
  const uint64_t length = text.size();
  std::vector<std::span<const std::byte>> parts = {std::as_bytes(std::span(&length, 1)),
                                                   std::as_bytes(std::span(text))};
  parts.reserve(parts.size() + ordered.size());
  for (const auto& [name, tensor] : ordered) parts.push_back(tensor.bytes());
  write_parts_atomically(path, parts);
}

bool has_own_safetensors_header(std::string_view contents) try {
  const std::string_view text = header_text(contents);
  const json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  // Writing recurses, so it is given nothing that is nested deeper than a shape.
  const auto has_nesting = [](const json& list) {
    return std::ranges::any_of(list, [](const json& item) { return item.is_structured(); });
  };
  for (const json& description : header) {
    if (std::ranges::any_of(description, has_nesting)) return false;
  }
  return header.is_object() && !header.contains(kMetadataKey) && padded_text(header) == text;
} catch (const Error&) {
  return false;
}

}  // namespace detc
