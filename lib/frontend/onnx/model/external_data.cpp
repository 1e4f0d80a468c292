#include "frontend/onnx/model/external_data.h"

#include <charconv>
#include <optional>

#include "support/error.h"
#include "tensor/tensor_file.h"

namespace detc::onnx {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> read_count(const std::map<std::string, std::string>& fields,
                                   const std::string& key) {
  if (!fields.contains(key)) return std::nullopt;
  const std::string& text = fields.at(key);
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("its external data has the ", key, ' ', quote(text), ", which is not a count of bytes");
  }
  return count;
}

bool leaves_folder(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || *relative.begin() == "..";
}

/// The real folder of what a symbolic link points at, which may be a link itself.
fs::path folder_of_target(const fs::path& link) {
  std::error_code error;
  const fs::path target = fs::read_symlink(link, error);
  return error ? fs::path() : fs::canonical((link.parent_path() / target).parent_path(), error);
}

/// A link may lead out of the model's folder only to where the model's own link leads, as in a
/// download cache that keeps every file in one store.
bool stays_with_model(const fs::path& file, const fs::path& model) {
  std::error_code error;
  const fs::path real = fs::canonical(file, error);
  if (error) fail_on_file(file, "read the external data", error.value());
  if (!leaves_folder(real.lexically_relative(fs::canonical(model.parent_path(), error)))) {
    return true;
  }
  const fs::path store = folder_of_target(model);
  return !store.empty() && store == folder_of_target(file);
}

}  // namespace

void refuse_lfs_pointer(std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) refuse_other_formats(contents, "data");
}

const std::shared_ptr<const MappedFile>& ExternalData::open(const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (const auto found = files_.find(relative); found != files_.end()) return found->second;
  const fs::path path = model_.parent_path() / relative;
  if (location.find('\0') != std::string::npos || leaves_folder(relative) ||
      !stays_with_model("." / path, "." / model_)) {
    fail("its external data ", quote(location), " is outside the model's folder");
  }
  std::shared_ptr<const MappedFile> file = map_file(path);
  try {
    refuse_lfs_pointer(file->text());
  } catch (const Error& error) {
    throw error.at(path.string());
  }
  paths_[relative] = path;
  return files_[relative] = std::move(file);
}

Tensor ExternalData::load(const std::map<std::string, std::string>& fields,
                          const TensorType& type) {
  if (!fields.contains("location")) fail("its external data has no location");
  const std::string& location = fields.at("location");
  const std::shared_ptr<const MappedFile>& file = open(location);
  const uint64_t size = file->bytes().size();
  const uint64_t offset = read_count(fields, "offset").value_or(0);
  const uint64_t length = type.bytes();
  // Some writers give 0 for a length that the type implies.
  if (const uint64_t given = read_count(fields, "length").value_or(0);
      given != 0 && given != length) {
    fail("its external data has the length ", given, ", and ", type, " takes ", length, " bytes");
  }
  if (offset > size || length > size - offset) {
    fail("its ", length, " bytes at offset ", offset, " go past the end of ", quote(location),
         ", which has ", size, " bytes");
  }
  return length == 0 ? Tensor(type) : tensor_in(file, offset, type);
}

}  // namespace detc::onnx
