#include "guard/output_guard.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/error.h"
#include "support/sha256.h"
#include "support/staging.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAction = "write the file";

template <class... Parts>
[[noreturn]] void refuse(const fs::path& file, const Parts&... what) {
  fail("writing ", quote(file.string()), " would replace ", what...);
}

[[noreturn]] void refuse_tensors_of(const fs::path& file, const fs::path& owner) {
  refuse(file, "the tensors of ", quote(owner.filename().string()),
         "\n  hint: choose another name, or delete it");
}

bool holds_tensors(OutputFormat format) {
  return format == OutputFormat::Results || format == OutputFormat::GraphWeights ||
         format == OutputFormat::GoldenTensors;
}

/// Whether both are one regular file, under whatever names.
bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::is_regular_file(a, absent) && fs::equivalent(a, b, absent);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// The mode counts even for root, and a rename would get past both it and the file's owner.
bool is_read_only(const fs::path& path) {
  return (fs::status(path).permissions() & fs::perms::owner_write) == fs::perms::none ||
         faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0;
}

bool is_mount_point(const fs::path& folder) {
  struct statx status{};
  return statx(AT_FDCWD, folder.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

std::set<fs::path> entries_of(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

void OutputGuard::reads(const Path& file, std::string what) {
  read_.push_back({file, std::move(what)});
}

void OutputGuard::reads_bundle(const Path& folder, const Manifest& manifest) {
  reads(folder / kManifestFile, "a file of the bundle");
  for (const auto& [name, hash] : manifest.file_hashes) {
    reads(folder / name, "a file of the bundle");
  }
  for (const auto& [name, hash] : manifest.weight_hashes) weight_file_hashes_.insert(hash);
  computes(manifest.variants.front().outputs);
}

void OutputGuard::computes(const std::vector<OutputSpec>& outputs) {
  for (const OutputSpec& output : outputs) result_names_.insert(output.name);
}

void OutputGuard::check_free(const Path& file, const Path& real, const std::string& what) const {
  for (const Known& source : read_) {
    if (is_same_file(file, source.path)) refuse(file, source.what);
  }
  for (const Known& output : written_) {
    if (real == output.path || is_same_file(file, output.path)) refuse(file, output.what);
  }
  if (is_within(real, bundle_)) fail(what, " needs a place outside the bundle");
  if (is_file_of_bundle(fs::absolute(file)) || is_file_of_bundle(real)) {
    refuse(file, "a file of a bundle");
  }
}

void OutputGuard::check_contents(const Path& file, const Path& real, OutputFormat format,
                                 const Path& owner) const {
  if (is_read_only(real)) refuse(file, "a read-only file");
  if (fs::is_empty(real)) return;
  const std::vector<Path> owners = holds_tensors(format) ? owners_of(file) : std::vector<Path>();
  const bool owned =
      std::ranges::any_of(owners, [&](const Path& each) { return is_same_file(each, owner); });
  if (!owned && !owners.empty()) refuse_tensors_of(file, owners.front());
  // A golden's own tensors may be damaged, or a pointer of Git LFS.
  if (owned && format == OutputFormat::GoldenTensors) return;
  if (!has_format(real, format, result_names_)) {
    refuse(file, "a file that is not a ", format, "\n  hint: choose another name, or delete it");
  }
  if (!weight_file_hashes_.empty() &&
      weight_file_hashes_.contains(sha256_hex(MappedFile(real).bytes()))) {
    refuse(file, "the weights that the bundle was compiled from");
  }
}

void OutputGuard::writes(const Path& file, OutputFormat format, const Path& owner) {
  std::error_code absent;
  const fs::file_status status = fs::status(file, absent);
  if (fs::is_directory(status)) fail_on_file(file, kAction, EISDIR);
  if (fs::is_other(status)) return;
  const Path real = real_path(file);
  const std::string what = cat("the ", format);
  check_free(file, real, what);
  if (is_stream(file)) return;

  if (format != OutputFormat::Dump &&
      (is_within(dump_, real) || (real.parent_path() == dump_ && is_dump_name(real.filename())))) {
    refuse(file, "the dump");
  }
  if (fs::exists(status)) {
    check_contents(file, real, format, owner);
  } else if (!is_within(dump_, real.parent_path()) && !fs::is_directory(real.parent_path())) {
    fail_on_file(file, kAction, absent ? absent.value() : ENOENT);
  }
  written_.push_back({real, what});
}

void OutputGuard::changes_tensors(const Path& file, const Path& owner) {
  std::error_code absent;
  if (!fs::is_regular_file(file, absent) || fs::is_empty(file, absent)) return;
  for (const Path& each : owners_of(file)) {
    // A hard link counts as a copy, since it keeps the old text.
    if (real_path(each) != real_path(owner)) refuse_tensors_of(file, each);
  }
}

void OutputGuard::writes_bundle(const Path& folder) {
  const auto keep = [&](const auto&... reason) {
    throw Error(Error::Kind::BadInput, cat("will not replace this: ", reason...), folder.string());
  };
  if (folder.empty()) fail("the bundle's path is empty");
  bundle_ = real_path(folder);
  if (!fs::exists(bundle_)) {
    if (is_file_of_bundle(bundle_)) keep("it is a file of a bundle");
    return;
  }
  if (!fs::is_directory(bundle_)) keep("it is a file, and not a bundle");
  if (!fs::is_empty(bundle_) && !is_bundle(bundle_)) keep("the folder is not a bundle");
  for (const Path& file : entries_of(bundle_)) {
    const std::string holds = cat("the folder holds ", quote(file.filename().string()));
    if (!is_file_of_bundle(file) || fs::is_directory(file)) {
      keep(holds, ", which is not part of the bundle");
    }
    for (const Known& source : read_) {
      if (is_same_file(file, source.path)) keep(holds, ", ", source.what);
    }
    if (!fs::is_symlink(file) && is_read_only(file)) keep(holds, ", which is read-only");
  }
  if (is_read_only(bundle_)) keep("the folder is read-only");
  if (is_mount_point(bundle_)) keep("it is a mount point\n  hint: name a folder inside it");
}

void OutputGuard::writes_dump(const Path& folder) {
  const Path real = real_path(folder);
  check_free(folder, real, "the dump");
  dump_ = real;
  if (!fs::is_directory(real)) return;
  for (const Path& file : entries_of(folder)) {
    if (is_dump_name(file.filename())) writes(file, OutputFormat::Dump);
  }
}

}  // namespace detc
