#pragma once

#include <deque>

#include "frontend/folding/constant_folder.h"
#include "frontend/onnx/model/model.h"
#include "frontend/ops/op_table.h"

namespace detc::onnx {

class Draft;

/// A value of a Draft. References to its type stay valid as the draft grows.
class Term {
 public:
  Term() = default;
  Term(Draft* draft, size_t id) : draft_(draft), id_(id) {}

  Draft& draft() const { return *draft_; }
  size_t id() const { return id_; }
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  int64_t elements() const { return type().elements(); }
  /// Of an axis, which counts from the last if it is negative. Fails if there is no such axis.
  int64_t size(int64_t axis) const;

 private:
  Draft* draft_ = nullptr;
  size_t id_ = 0;
};

/// A graph in the graph format, under construction. Each node is lowered to primitives as it is
/// added, which checks it and tells its type, and its value where that depends on no input.
class Draft {
 public:
  /// An input, a constant, or a node's result.
  struct Entry {
    Value value;
    /// Null for an input or a constant.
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
  };

  /// The model's node that is being lowered.
  struct Source {
    /// What its steps are named after.
    std::shared_ptr<const std::string> stem;
    /// What messages call it.
    std::shared_ptr<const std::string> label;
  };

  explicit Draft(Precision precision) : builder_(precision) {}

  Term input(const std::string& name, const TensorType& type);
  Term constant(const Tensor& tensor);
  /// One constant for all uses of a tensor of the file. Fails if detc cannot hold it.
  Term constant(const Stored& stored);
  /// Fails as the node would in a graph's file.
  std::vector<Term> add(std::string_view op, const std::vector<Term>& operands,
                        const AttributeValues& attributes = {});

  const Source& source() const { return source_; }
  void set_source(Source source) { source_ = std::move(source); }
  /// Inside branches that depend on data: the `bool` scalar that is true in a run that takes them.
  const std::optional<Term>& guard() const { return guard_; }
  void set_guard(std::optional<Term> guard) { guard_ = guard; }
  void set_name(Term term, std::string name) { entries_[term.id()].name = std::move(name); }

  /// The name of an input that the value depends on, or null.
  const std::string* input_behind(Term term);
  /// The value of a term that depends on no input. Fails if it is too large to compute.
  Tensor compute(Term term);
  /// For checks that can be left out: the value, if it is known and cheap.
  std::optional<Tensor> peek(Term term);

  /// Counts work towards the limit on an import, and fails once that is passed. A node is 1.
  void spend(double nodes);
  bool exhausted() const;

  const std::deque<Entry>& entries() const { return entries_; }
  const Entry& operator[](Term term) const { return entries_[term.id()]; }
  const std::vector<Term>& inputs() const { return inputs_; }

 private:
  /// About two seconds of work.
  static constexpr int64_t kFoldingBudget = 1 << 26;

  Term push(Entry entry);

  Builder builder_;
  ConstantFolder folder_{kFoldingBudget, ConstantFolder::Results::Kept};
  std::deque<Entry> entries_;
  std::vector<Term> inputs_;
  std::map<const Stored*, Term> stored_;
  Source source_;
  std::optional<Term> guard_;
  double spent_ = 0;
};

inline const TensorType& Term::type() const { return (*draft_)[*this].value.type(); }

/// `axis`, made non-negative. Fails unless it is an axis of a tensor of this rank.
int64_t checked_axis(int64_t axis, int64_t rank);
/// Fails on a number beyond the limit on sizes, so that sums of a few cannot overflow.
int64_t checked_size(int64_t number);
/// `name`, or the start of a very long one.
std::string shortened(std::string_view name);

}  // namespace detc::onnx
