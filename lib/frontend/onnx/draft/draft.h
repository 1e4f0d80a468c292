#pragma once

#include <deque>
#include <unordered_map>

#include "frontend/folding/constant_folder.h"
#include "frontend/onnx/model/model.h"
#include "frontend/onnx/sizes/size_folder.h"
#include "frontend/onnx/sizes/spread.h"
#include "frontend/ops/op_table.h"
#include "support/text.h"

namespace detc::onnx {

class Draft;
struct Control;

/// A value of a Draft. References to its type stay valid as the draft grows.
class Term {
 public:
  Term() = default;
  Term(Draft* draft, size_t id) : draft_(draft), id_(id) {}

  Draft& draft() const { return *draft_; }
  size_t id() const { return id_; }
  const ValueType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  Size elements() const { return type().elements(); }
  /// Of an axis, which counts from the last if it is negative. Fails if there is no such axis.
  const Size& size(int64_t axis) const;

 private:
  Draft* draft_ = nullptr;
  size_t id_ = 0;
};

/// A graph in the graph format, under construction. Each node is lowered to primitives as it is
/// added, which checks it and tells its type, and its value where that depends on no input.
/// A value that depends on ranges or on found dimensions is known as a formula of them, where it
/// has one. Loops and branches are built with regions.h.
class Draft {
 public:
  /// An input, a constant, a node's result, or what a turn of a loop is given.
  struct Entry {
    Value value;
    /// Null unless it is the result of a row of the op table.
    const OpSpec* op = nullptr;
    std::vector<Term> operands;
    AttributeValues attributes;
    /// The results of one node are neighbours.
    size_t place = 0;
    size_t results = 1;
    /// The model's name for it, or nothing for a step of a lowering.
    std::string name;
    /// What a step is named after.
    std::shared_ptr<const std::string> stem;
    /// It is a tensor of the model's file.
    bool is_stored = false;
    /// The loop or the branches that it is a result of.
    std::shared_ptr<const Control> control;
    RegionId region = kTopLevel;
    /// Equal for entries that are computed alike.
    size_t hash = 0;
    /// Of its type in the model, as in ElementType.
    int narrow_bits = 0;
  };

  /// Where a found dimension can be read.
  struct Origin {
    Term term;
    /// Nothing if the dimension is the term's value.
    std::optional<int64_t> axis;
  };

  /// The model's node that is being lowered.
  struct Source {
    /// What its steps are named after.
    std::shared_ptr<const std::string> stem;
    /// What messages call it.
    std::shared_ptr<const std::string> label;
  };

  /// `likely` has a size for each dimension whose range `decide` may narrow.
  /// `bounds` are those of `InterfaceEdits`.
  Draft(Precision precision, DimRanges ranges, DimValues likely,
        std::map<std::string, int64_t> bounds = {})
      : builder_(precision, std::move(ranges)),
        likely_(std::move(likely)),
        bounds_(std::move(bounds)) {}

  Term input(const std::string& name, const ValueType& type);
  Term constant(const Tensor& tensor);
  /// One constant for all uses of a tensor of the file. Fails if detc cannot hold it.
  Term constant(const Stored& stored);
  /// The unsigned codes of this width that a constant's bytes hold, from their lowest bits up, as
  /// one constant for all uses. It takes the place of `bytes` as a weight, under the same name.
  Term unpacked(Term bytes, const Dims& shape, int bits);
  /// Fails as the node would in a graph's file. A node that finds a dimension is added once: its
  /// like, on operands that are computed alike, gives the same terms.
  std::vector<Term> add(std::string_view op, const std::vector<Term>& operands,
                        const AttributeValues& attributes = {});

  /// Fails if the condition cannot hold, and else refuses the runs in which it does not.
  template <class... Parts>
  void require(const Condition& condition, const Parts&... reason) {
    require_because(condition, [&] { return cat(reason...); });
  }
  /// For a lowering that differs with the answer. If sizes give either answer, it is that of the
  /// likely sizes, which becomes a requirement. Without those it fails, and blames `what`.
  bool decide(const Condition& condition, std::string_view what);
  /// The shape that NumPy broadcasts both to.
  Shape common_shape(const Shape& a, const Shape& b);
  const DimRanges& ranges() const { return builder_.ranges(); }
  const ControlFlow& control() const { return control_; }
  /// What `--bound` gives for VALUE.AXIS, or else for VALUE. That bound then counts as used.
  std::optional<int64_t> bound(const std::string& value, std::optional<int64_t> axis = {});
  const std::map<std::string, int64_t>& bounds() const { return bounds_; }
  const std::set<std::string>& used_bounds() const { return used_bounds_; }
  /// Ends the draft: no term may be used afterwards.
  std::vector<Requirement> finish() && { return std::move(builder_).finish().requirements; }

  const Source& source() const { return source_; }
  void set_source(Source source);
  /// Changes what the document says of a node, and nothing that the draft has worked out.
  void revise(Term first_result, std::vector<Term> operands, AttributeValues attributes) {
    entries_[first_result.id()].operands = std::move(operands);
    entries_[first_result.id()].attributes = std::move(attributes);
  }
  void set_name(Term term, std::string name) { entries_[term.id()].name = std::move(name); }
  void set_narrow_bits(Term term, int bits) { entries_[term.id()].narrow_bits = bits; }

  /// The name of an input that the value depends on, or null. It is empty for a value that depends
  /// only on a loop's state or on what a loop or a branch gives.
  const std::string* input_behind(Term term);
  /// Whether it depends neither on an input nor on a range.
  bool is_constant(Term term) { return folder_.is_constant((*this)[term].value); }
  /// The value of a term that depends on no input. Fails if it is too large to compute, or if it
  /// depends on a range, and the message then calls it `what`.
  Tensor compute(Term term, std::string_view what);
  /// For checks that can be left out: the value, if it is constant and cheap.
  std::optional<Tensor> peek(Term term);

  /// The elements of a small term that depends on no input, if they have formulas. What those need
  /// to be exact, such as that a size fits an `f32`, becomes a requirement.
  std::optional<std::vector<Number>> numbers(Term term);
  /// Likewise, but only for formulas that need nothing.
  std::optional<std::vector<Number>> peek_numbers(Term term);
  /// Of integers that depend on no input.
  std::optional<Spread> spread(Term term) { return spread_of((*this)[term].value, folder_); }
  /// Fails on a term that depends on a range, with the advice to list sizes.
  [[noreturn]] void refuse_range(Term term, std::string_view what, std::string_view need);

  /// Counts work towards the limit on an import, and fails once that is passed. A node is 1.
  void spend(double nodes);
  bool exhausted() const;

  const std::deque<Entry>& entries() const { return entries_; }
  const Entry& operator[](Term term) const { return entries_[term.id()]; }
  const std::vector<Term>& inputs() const { return inputs_; }
  /// A dimension that a loop changes has one inside the loop, and one after it.
  const std::multimap<std::string, Origin>& origins() const { return origins_; }
  /// The requirements that hold in a region or have found dimensions, but for those of the nodes.
  const std::vector<Guard>& guards() const { return guards_; }

  // For regions.h.
  Builder& builder() { return builder_; }
  Term push(Entry entry);
  /// Makes the term the origin of the found dimensions that are its axes or its value, and have
  /// none in this region.
  void note_origins(Term term);
  /// Call it on leaving a region, whose requirements hold no longer.
  void forget_formulas();

 private:
  /// About two seconds of work.
  static constexpr int64_t kFoldingBudget = 1 << 26;

  void require_because(const Condition& condition, const std::function<std::string()>& reason);
  void add_guard(Requirement requirement);
  std::optional<Term> find_finder(const Entry& node) const;
  bool is_behind_control(Value value);

  Builder builder_;
  const ControlFlow& control_ = builder_.control();
  ConstantFolder folder_{kFoldingBudget, ConstantFolder::Results::Kept};
  SizeFolder size_folder_{folder_};
  DimValues likely_;
  std::map<std::string, int64_t> bounds_;
  std::set<std::string> used_bounds_;
  std::multimap<std::string, Origin> origins_;
  /// The first result of each node that finds a dimension, by its hash.
  std::unordered_multimap<size_t, Term> finders_;
  std::vector<Guard> guards_;
  std::set<std::pair<RegionId, std::string>> guarded_;
  /// By node.
  std::vector<bool> behind_control_;
  bool granted_in_region_ = false;
  std::deque<Entry> entries_;
  std::vector<Term> inputs_;
  std::map<const Stored*, Term> stored_;
  std::map<std::tuple<size_t, Dims, int>, Term> unpacked_;
  Source source_;
  double spent_ = 0;
};

inline const ValueType& Term::type() const { return (*draft_)[*this].value.type(); }

/// `axis`, made non-negative. Fails unless it is an axis of a tensor of this rank.
int64_t checked_axis(int64_t axis, int64_t rank);
/// Fails on a number beyond the limit on sizes, so that sums of a few cannot overflow.
int64_t checked_size(int64_t number);
Size checked_size(const Size& size);
/// `name`, or the start of a very long one.
std::string shortened(std::string_view name);

}  // namespace detc::onnx
