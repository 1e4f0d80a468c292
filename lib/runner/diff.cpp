#include "runner/diff.h"

#include <set>

#include "messages/format.h"
#include "runner/inputs.h"
#include "support/error.h"
#include "tensor/npy.h"
#include "tensor/safetensors.h"

namespace detc::runner {
namespace {

namespace fs = std::filesystem;

/// The tensors of one of the two files, by name.
class Side {
 public:
  explicit Side(const ComparedFile& file) : path_(file.path) {
    if (!file.array_name && !is_npy(path_)) {
      names_ = file_.emplace(path_).names();
      return;
    }
    if (file.array_name) names_ = {*file.array_name};
    array_ = read_npy(path_);
  }

  const std::string& path() const { return path_; }
  const std::vector<std::string>& names() const { return names_; }
  bool is_array() const { return !file_; }
  bool contains(const std::string& name) const {
    return file_ ? file_->contains(name) : name == names_.front();
  }
  Tensor get(const std::string& name) const { return file_ ? file_->get(name) : array_; }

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

std::map<std::string, Comparison> diff(const ComparedFile& actual, const ComparedFile& expected,
                                       const DiffOptions& options, MessageSink& sink) {
  Side a(actual);
  Side b(expected);
  a.name_after(b);
  b.name_after(a);
  const auto compare_tensors = options.any_dtype ? compare_across_dtypes : compare;

  std::map<std::string, Comparison> comparisons;
  for (const std::string& name : names_to_compare(a, b, options.only_common)) {
    const Comparison& comparison = comparisons[name] =
        a.contains(name) && b.contains(name)
            ? compare_tensors(a.get(name), b.get(name), options.tolerance)
            : Comparison{false, cat("only in ", (a.contains(name) ? a : b).path())};
    sink.findings(cat(quote(name), ": ", comparison.description, '\n'));
  }
  return comparisons;
}

}  // namespace detc::runner
