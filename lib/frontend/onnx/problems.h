#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace detc::onnx {

/// The part of a model that a problem is about.
struct Culprit {
  /// "node", "input", "output" or "initializer".
  std::string_view noun;
  std::string name;
  /// Of a node.
  std::string op;
  std::span<const std::string> inputs;
};

/// What keeps a model from being imported, grouped by cause.
class Problems {
 public:
  /// Two causes are equal if their ops and first lines are, apart from numbers and the names of
  /// the inputs.
  void add(const Culprit& culprit, std::string_view cause);
  /// The number of groups.
  size_t size() const { return groups_.size(); }
  /// One for each group, in the order met, with the details of its first member.
  std::vector<std::string> messages() const;

 private:
  struct Group {
    std::string_view noun;
    std::string op;
    std::string cause;
    /// The first line of `cause`, without the names of the inputs.
    std::string gist;
    bool numbers_vary = false;
    std::vector<std::string> first_names;
    size_t count = 0;
  };

  std::vector<Group> groups_;
  std::map<std::string, size_t> places_;
};

}  // namespace detc::onnx
