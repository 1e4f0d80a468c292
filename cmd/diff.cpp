#include <strings.h>

#include <set>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "support/error.h"
#include "tensor/npy.h"
#include "tensor/safetensors.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

/// One side of the comparison: a safetensors file, or an array given as FILE.npy or NAME=FILE.npy.
class Side {
 public:
  explicit Side(const std::string& argument) : path_(argument) {
    if (strcasecmp(fs::path(argument).extension().c_str(), ".npy") != 0) {
      names_ = file_.emplace(argument).names();
      return;
    }
    std::error_code unreadable;
    const size_t equals = argument.find('=');
    if (equals != argument.npos && !fs::exists(argument, unreadable)) {
      names_ = {argument.substr(0, equals)};
      path_ = argument.substr(equals + 1);
    }
    array_ = read_npy(path_);
  }

  const std::string& path() const { return path_; }
  const std::vector<std::string>& names() const { return names_; }
  bool is_array() const { return !file_; }
  bool contains(const std::string& name) const {
    return file_ ? file_->contains(name) : name == names_.front();
  }
  Tensor get(const std::string& name) const { return file_ ? file_->get(name) : array_; }

  /// An array without a name takes that of the other side's only tensor, or else its file's.
  void name_after(const Side& other) {
    if (!is_array() || !names_.empty()) return;
    names_ = {other.names_.size() == 1 ? other.names_.front() : fs::path(path_).stem().string()};
    if (other.is_array() || other.contains(names_.front())) return;
    fail("say which tensor ", quote(path_), " is, as in NAME=FILE.npy\n  ", other.path_, " has ",
         names_text(other.names_));
  }

 private:
  std::string path_;
  std::vector<std::string> names_;
  std::optional<SafetensorsFile> file_;
  Tensor array_;
};

/// An array is compared with its namesake alone.
std::set<std::string> names_to_compare(const Side& a, const Side& b, bool only_common) {
  std::set<std::string> names;
  for (const auto& [side, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const bool may_skip = only_common || (other->is_array() && !side->is_array());
    for (const std::string& name : side->names()) {
      if (!may_skip || other->contains(name)) names.insert(name);
    }
  }
  if (only_common && names.empty()) {
    fail("the files have no name in common\n  ", a.path(), " has ", names_text(a.names()), "\n  ",
         b.path(), " has ", names_text(b.names()));
  }
  return names;
}

}  // namespace

Status execute(const DiffFlags& flags) {
  Side actual(flags.actual);
  Side expected(flags.expected);
  actual.name_after(expected);
  expected.name_after(actual);
  const std::set<std::string> names = names_to_compare(actual, expected, flags.common);
  const auto compare_tensors = flags.any_dtype ? compare_across_dtypes : compare;

  int64_t failures = 0;
  for (const std::string& name : names) {
    const Comparison comparison =
        !actual.contains(name) ? Comparison{false, cat("only in ", expected.path())}
        : !expected.contains(name)
            ? Comparison{false, cat("only in ", actual.path())}
            : compare_tensors(actual.get(name), expected.get(name), flags.tolerance);
    print(quote(name), ": ", comparison.description, '\n');
    failures += comparison.matches ? 0 : 1;
  }
  if (failures == 0) return Status::Success;
  print(failures, " of ", counted(names.size(), "tensor"),
        failures == 1 ? " differs\n" : " differ\n");
  return Status::Difference;
}

}  // namespace detc::cli
