#pragma once

#include <unordered_map>

#include "frontend/onnx/draft/outline.h"

namespace detc::onnx {

/// What a document calls the values and the found dimensions of a draft. No name in a function
/// hides one from around it.
class DocumentNames {
 public:
  DocumentNames(const Draft& draft, const Outline& outline, const std::vector<Term>& outputs);

  const std::string& of(size_t id) const { return values_[id]; }
  const std::string& of(Term term) const { return values_[term.id()]; }
  const std::string& of_axis(size_t id, int64_t axis) const { return axes_.at({id, axis}); }
  /// A name of the model's without the start that the reader puts before those in this region.
  std::string shortened_in(RegionId region, std::string name) const;
  /// As a node in this region writes them.
  std::string text_of(const Formula& formula, RegionId region) const;
  std::string text_of(const Size& size, RegionId region) const;

 private:
  std::string claim(const std::string& wanted, bool is_dim);
  void name_block(RegionId region);
  std::string of_dim(const std::string& dim, RegionId region) const;

  const Draft& draft_;
  const Outline& outline_;
  std::vector<std::string> values_;
  std::map<std::pair<size_t, int64_t>, std::string> axes_;
  /// For each name that is taken, the last number that was put after it.
  std::unordered_map<std::string, int64_t> uses_;
  /// In the order in which they were taken.
  std::vector<std::string> taken_;
  std::set<std::string> dims_;
};

/// What the reader of a graph with these dimensions takes for a size that is not fixed.
std::string size_text(const Size& size, const DimRanges& ranges);

/// `text`, with U+FFFD for what is not UTF-8.
std::string as_utf8(const std::string& text);

}  // namespace detc::onnx
