#include "golden/storage.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <utility>

#include "support/error.h"
#include "support/links.h"
#include "support/sha256.h"
#include "support/staging.h"

namespace detc::golden {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagedEnding = ".new";

/// Percent-encodes ASCII punctuation, so that distinct names are distinct and harmless files.
std::string encoded(const std::string& name) {
  constexpr const char* kHex = "0123456789ABCDEF";
  std::string result;
  for (const unsigned char byte : name) {
    const bool plain = byte >= 0x80 || std::isalnum(byte) != 0 || byte == '-' || byte == '_';
    result += plain ? cat(static_cast<char>(byte)) : cat('%', kHex[byte / 16], kHex[byte % 16]);
  }
  return result;
}

/// A hash stands for a case's name that is too long for a file's.
std::string tensors_name(const fs::path& golden, const std::string& case_name) {
  const auto with = [&](const std::string& middle) {
    return cat(companion_stem(golden), '.', middle, kGoldenTensorsEnding);
  };
  const std::string name = with(encoded(case_name));
  return name.size() + kStagedEnding.size() <= NAME_MAX ? name
                                                        : with(sha256_hex(case_name).substr(0, 16));
}

fs::path staged_path(const fs::path& file) { return real_path(file) += kStagedEnding; }

void take_name(const fs::path& file) {
  std::error_code problem;
  const fs::file_status old = fs::status(file, problem);
  if (fs::exists(old)) fs::permissions(staged_path(file), old.permissions(), problem);
  fs::rename(staged_path(file), real_path(file), problem);
  if (problem) fail_on_file(file, "write the file", problem.value());
}

/// Whether a writer was stopped after it recorded this case, and before its tensors took their
/// name.
bool is_still_staged(const fs::path& file, const GoldenCase& recorded) {
  std::error_code unreadable;
  if (!fs::exists(staged_path(file), unreadable)) return false;
  try {
    const SafetensorsFile staged(staged_path(file));
    return std::ranges::all_of(values_of(recorded), [&](const auto& entry) {
      return sha256_hex(staged.get(entry.first).bytes()) == entry.second.hash;
    });
  } catch (const Error&) {
    return false;
  }
}

int open_folder_of(const fs::path& file) {
  return open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

}  // namespace

std::optional<Tensor> KeptTensors::find(const std::string& name) {
  if (recorded_.tensors.empty()) return std::nullopt;
  const fs::path path = recorder_.resolve(recorded_.tensors).front();
  try {
    if (!std::exchange(opened_, true)) {
      file_.emplace(is_still_staged(path, recorded_) ? staged_path(path) : path);
    }
    if (!file_) return std::nullopt;
    Tensor tensor = file_->get(name);
    const auto output = recorded_.outputs.find(name);
    const std::string& hash = output != recorded_.outputs.end()
                                  ? output->second.hash
                                  : std::ranges::find(recorded_.taps, name, &GoldenTap::name)->hash;
    if (sha256_hex(tensor.bytes()) == hash) return tensor;
    recorder_.sink().warn(quote(path.string()), ": ", quote(name),
                          " is not the tensor that the golden file records");
  } catch (const Error& error) {
    recorder_.sink().warn(quote(path.string()), ": ", error.what());
  }
  return std::nullopt;
}

GoldenWriter::GoldenWriter(const fs::path& path)
    : path_(behind_link(path)), folder_(open_folder_of(path_), path_, "write the file") {
  // A file system without locks still serves one writer at a time.
  flock(folder_.number(), LOCK_EX);
}

void GoldenWriter::guard_tensors(OutputGuard& guard, const std::string& case_name) const {
  if (!can_have_companions(path_)) {
    fail("cannot keep whole tensors beside ", quote(path_.string()), ", which is not a file");
  }
  const fs::path file = path_.parent_path() / tensors_name(path_, case_name);
  guard.writes(file, OutputFormat::GoldenTensors, path_);
  guard.writes(staged_path(file), OutputFormat::GoldenTensors);
}

void GoldenWriter::finish_interrupted_write(const Golden& golden) const {
  for (const GoldenCase& recorded : golden.cases) {
    if (recorded.tensors != tensors_name(path_, recorded.name)) continue;
    const fs::path file = path_.parent_path() / recorded.tensors;
    if (is_still_staged(file, recorded)) take_name(file);
  }
}

void GoldenWriter::write(Golden golden, const TensorsByCase& tensors) const {
  std::vector<fs::path> files;
  try {
    for (GoldenCase& recorded : golden.cases) {
      if (!tensors.contains(recorded.name)) continue;
      recorded.tensors = tensors_name(path_, recorded.name);
      files.push_back(path_.parent_path() / recorded.tensors);
      write_safetensors(staged_path(files.back()), tensors.at(recorded.name));
    }
    write_golden(path_, std::move(golden));
  } catch (...) {
    std::error_code ignored;
    for (const fs::path& file : files) fs::remove(staged_path(file), ignored);
    throw;
  }
  for (const fs::path& file : files) take_name(file);
}

}  // namespace detc::golden
