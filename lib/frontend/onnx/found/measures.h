#pragma once

#include "frontend/onnx/draft/site.h"

// Sizes from integers that depend on data. An element is followed back through views and through
// arithmetic with sizes, and what it comes from is measured. So later uses of that, and of whatever
// is computed from it, are formulas of the same found dimension.
namespace detc::onnx {

/// An integer that a lowering needs as a size: its formula, or an `i64` scalar that has none.
class Amount {
 public:
  Amount(Size size) : content_(std::move(size)) {}
  Amount(int64_t number) : content_(Size(number)) {}
  Amount(Term scalar) : content_(scalar) {}

  const Size* formula() const { return std::get_if<Size>(&content_); }
  Term term(Draft& draft) const;

 private:
  std::variant<Size, Term> content_;
};
using Amounts = std::vector<Amount>;

/// A "max" that leaves a found dimension of a draft without an upper end, so that the limits on
/// tensors do not count it.
inline Size open_bound() { return Size::dim("unbounded", {kMaxElements, kMaxElements + 1}); }

/// The ends of `--range`, of which the upper one is left out, by the name of the input.
using InputExtents = std::map<std::string, Extent>;

/// The measures of one draft. Their dimensions have no upper end there: `Bounds` gives them
/// one once the whole model is known.
class Measures {
 public:
  struct Measured {
    /// The `measure` node.
    Term term;
    Size dim;
    /// The bound that follows from the graph.
    std::optional<Size> most;
    /// What it is to read in the end.
    Term operand;
  };

  Measures(Draft& draft, InputExtents inputs) : draft_(draft), inputs_(std::move(inputs)) {}

  /// The elements of a list, which messages call `what`. Measures nothing.
  Amounts amounts(const Site& site, Term list, std::string_view what);
  Extent extent(const Amount& amount);
  /// a - b, if the data in them cancels.
  std::optional<Size> difference(const Amount& a, const Amount& b);

  /// Its value. It is the model's fault if that lies outside `allowed`, and a run may then fail.
  Size size(const Amount& amount, const Extent& allowed = {0, {}});
  /// The greater of the two.
  Size at_least(const Amount& amount, const Size& floor);
  /// Of an integer scalar that the lowering has brought into [0, most].
  Size count(Term scalar, const std::optional<Size>& most);

  const std::vector<Measured>& measured() const { return measured_; }

 private:
  /// An element that is one of a term's.
  struct Source {
    Element element;
    Term term;
    /// Where the model may have it.
    Extent allowed;
  };
  /// The value of an element in a region.
  struct Fact {
    Element element;
    Size size;
    RegionId region = kTopLevel;
  };
  /// A measure of how far an element lies above `floor`, if it does.
  struct Excess {
    Element element;
    Size floor, dim;
    /// The element less `floor`, which may be negative.
    Term difference;
  };

  SizeFolder& folder();
  std::optional<Term> term_of(Value value);
  Element element_of(Term scalar) const { return {draft_[scalar].value, {}}; }
  std::optional<Size> formula(const Element& element);
  Extent extent(const Element& element);
  Size linear(const Element& element, int depth);

  Element uncast(Element element);
  Source origin(Term scalar);
  Source deepest(Term scalar, Extent allowed);
  std::optional<Element> step_back(const Element& element, Extent& allowed);
  static Term read(const Source& source);

  void find(const Source& source);
  Size add(Term scalar, int64_t least, const std::optional<Size>& most);
  void learn(const Element& element, const Size& size);
  void teach(SizeFolder& folder) const;
  bool reuse_excess(const Element& element, const Size& least);

  Draft& draft_;
  InputExtents inputs_;
  ConstantFolder constants_{1 << 24, ConstantFolder::Results::Kept};
  SizeFolder folder_{constants_};
  /// The region that `folder_` has the facts of.
  RegionId region_ = kTopLevel;
  std::vector<Fact> facts_;
  std::vector<Excess> excesses_;
  std::vector<Measured> measured_;
  std::unordered_map<NodeId, Term> terms_;
  size_t entries_seen_ = 0;
};

inline Measures& measures(const Site& site) { return site.surroundings().measures(); }

/// The elements of an input of integers.
Amounts amounts(const Site& site, size_t input);
/// Likewise for an input that older opsets have as an attribute.
std::optional<Amounts> amounts(const Site& site, size_t input, std::string_view attribute);
Amount single_amount(const Site& site, size_t input);
/// Each by `Measures::size`.
Shape sizes_of(const Site& site, const Amounts& amounts, const Extent& allowed = {0, {}});
inline Shape found_sizes(const Site& site, size_t input) {
  return sizes_of(site, amounts(site, input));
}
inline Size found_size(const Site& site, size_t input, const Extent& allowed = {0, {}}) {
  return sizes_of(site, {single_amount(site, input)}, allowed)[0];
}

}  // namespace detc::onnx
