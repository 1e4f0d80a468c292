#pragma once

#include "frontend/onnx/draft/regions.h"

namespace detc::onnx {

/// Whether a node writes this operand as a number, and not by name.
bool is_literal(const Draft::Entry& entry);
/// Whether it is a tensor, and not the result of a node.
inline bool is_tensor(const Draft::Entry& entry) {
  return entry.op == nullptr && entry.value.op() == Op::Constant;
}
/// Whether JSON can hold its elements, and they are few.
bool can_spell_out(const Tensor& tensor);

/// Those in its attributes.
std::vector<std::string> found_dims_named_by(const Draft& draft, const Draft::Entry& node);

/// What the outputs of a draft need, region by region, in the order in which it is written.
class Outline {
 public:
  /// The top level or a subgraph.
  struct Block {
    /// Ids of entries. The top level has all the tensors.
    std::vector<size_t> order;
    /// Of a body or a first branch: the values from outside that its control reads.
    std::vector<Term> captured;
    std::vector<const Requirement*> guards;
  };

  Outline(const Draft& draft, const std::vector<Term>& outputs);

  const Block& block(RegionId region) const { return blocks_[region + 1]; }
  /// Where a node in this region reads a found dimension. Null if it has no origin there.
  const Draft::Origin* origin_of(const std::string& dim, RegionId region) const;
  /// The axes of an entry that formulas name.
  std::vector<int64_t> named_axes(size_t id) const;

 private:
  size_t first_result(size_t id) const { return id - entries_[id].place; }
  /// The terms that a node reads, or whose dimensions it names.
  std::vector<Term> needs_of(size_t id);
  Term name_dim(const std::string& dim, RegionId region);
  void mark_needed(const std::vector<Term>& outputs);
  void choose_guards();
  void append(size_t root);
  void capture(Term term, RegionId user);

  const Draft& draft_;
  const std::deque<Draft::Entry>& entries_;
  std::vector<Block> blocks_;
  /// By the id of a node's first result: it is needed, and not yet in its block.
  std::vector<bool> pending_;
  std::set<RegionId> needed_regions_ = {kTopLevel};
  std::set<std::pair<size_t, int64_t>> named_axes_;
  std::set<std::pair<RegionId, size_t>> captured_;
};

}  // namespace detc::onnx
