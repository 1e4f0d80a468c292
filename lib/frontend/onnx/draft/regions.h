#pragma once

#include "frontend/control/branches.h"
#include "frontend/control/loop.h"
#include "frontend/onnx/draft/draft.h"

// The loops and branches of a Draft, each as the node of the graph format that will stand for it.
namespace detc::onnx {

/// A loop's body or a branch, which becomes a function.
struct Subgraph {
  RegionId region = kTopLevel;
  /// The state and the rows that a turn is given.
  std::vector<Term> parameters;
  std::vector<Term> outputs;
};

/// The operands of its first result are its condition, or else its first state and what it scans.
struct Control {
  enum class Kind : uint8_t { If, While, Scan };
  struct Bound {
    size_t result = 0;
    int64_t axis = 0;
    Size most;
  };

  Kind kind = Kind::If;
  /// The body, or both branches.
  std::vector<Subgraph> subgraphs;
  /// Of a While, the last part of the state is the condition.
  size_t carried = 0;
  std::optional<Size> count;
  std::vector<Bound> bounds;
};

/// As `Branches`, on terms.
class DraftBranches {
 public:
  /// Enters the branch that is taken where the `bool` scalar is true.
  explicit DraftBranches(Term condition);
  DraftBranches(const DraftBranches&) = delete;
  DraftBranches& operator=(const DraftBranches&) = delete;
  ~DraftBranches();

  RegionId region(bool taken) const { return taken ? then_ : then_ + 1; }
  /// Enters either branch, also for a second time.
  void enter(bool taken);
  /// Whether something in this branch failed because it needs what no sizes can give.
  bool is_impossible(bool taken) const;
  /// Leaves both. `names` are for messages.
  std::vector<Term> join(const std::vector<std::string>& names, const std::vector<Term>& then,
                         const std::vector<Term>& otherwise);

 private:
  Draft& draft_;
  Term condition_;
  RegionId outside_;
  Branches branches_;
  RegionId then_;
};

/// As `Loop`, on terms. First comes each `carry`, and then each `scan`.
class DraftLoop {
 public:
  /// A value of the body, to be stacked.
  struct Row {
    Term value;
    std::optional<int64_t> bound;
  };

  /// It makes `count` turns. With a `bool` scalar as its `condition`, it makes none if that is
  /// false, may end early, and needs no count.
  DraftLoop(Draft& draft, const std::optional<Size>& count, std::optional<Term> condition = {});
  DraftLoop(const DraftLoop&) = delete;
  DraftLoop& operator=(const DraftLoop&) = delete;
  ~DraftLoop();

  RegionId region() const { return control_.subgraphs[0].region; }
  Size turn() const { return loop_.turn(); }
  /// The sizes of `axes` may change, and have open ends. Each needs a `bound`.
  Term carry(const std::string& name, Term first, const std::set<int64_t>& axes = {});
  void bound(Term state, int64_t axis, const Size& most);
  /// This turn's row of `whole`, whose first axis is the count. Not in a loop with a condition.
  Term scan(Term whole);
  /// Leaves the body, and gives the last state and then the stacks. A loop with a condition needs
  /// the next one.
  std::vector<Term> finish(std::vector<Term> next, const std::vector<Row>& rows,
                           std::optional<Term> goes_on = {});

 private:
  Term add_parameter(Value value, Term source);
  Size turns(std::optional<int64_t> bound);

  Draft& draft_;
  std::optional<Term> condition_;
  RegionId outside_;
  Loop loop_;
  Control control_;
  std::vector<Term> operands_;
  /// By their bounds.
  std::map<std::optional<int64_t>, Size> turns_;
};

/// Whether its upper bound rests on that of a dimension that only the reader will bound.
bool has_open_end(const Size& size);
/// Whether all its found dimensions are turns.
bool has_only_turns(const Draft& draft, const Size& size);
/// Whether new nodes lie in a branch that more than ranges and turns decide on.
bool is_in_branch_on_data(Draft& draft);

}  // namespace detc::onnx
