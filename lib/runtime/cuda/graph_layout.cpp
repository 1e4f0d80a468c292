#include "runtime/cuda/graph_layout.h"

#include <algorithm>
#include <utility>

namespace detc::cuda {
namespace {

class Layouts {
 public:
  explicit Layouts(const runtime::ArgumentTable& arguments)
      : found_(arguments.variant().found), outline_(arguments.outline()) {}

  std::vector<GraphLayout> run() && {
    if (const Nodes nodes = count(outline_.steps()); fits(nodes)) {
      append(outline_.steps());
      if (nodes.all > 0) layouts_.push_back({std::move(stages_), true});
    } else {
      split(outline_.steps());
    }
    return std::move(layouts_);
  }

 private:
  /// More than any plan has launches. It also stands for steps that no graph can hold.
  static constexpr int64_t kTooMany = INT32_MAX;

  struct Nodes {
    int64_t all = 0;
    int64_t launches = 0;
    Nodes operator+(const Nodes& other) const {
      return {std::min(all + other.all, kTooMany), launches + other.launches};
    }
  };

  bool fits(const Nodes& nodes) const { return nodes.all - nodes.launches <= spare_; }

  int64_t most_turns(const step::Loop& loop) const {
    const int64_t last = std::clamp<int64_t>(found_.at(loop.turn).range.high, 0, kTooMany);
    const std::vector<Formula::Step>& count = loop.count.steps();
    const bool is_number = count.size() == 1 && count[0].kind == Formula::Kind::Number;
    return is_number ? std::clamp<int64_t>(count[0].number, 1, last + 1) : last + 1;
  }

  Nodes count(const Steps& steps) const {
    Nodes nodes;
    for (const PlanStep& step : steps) nodes = nodes + count(step);
    return nodes;
  }

  Nodes count(const PlanStep& step) const {
    if (const auto* stage = std::get_if<step::Stage>(&step.action)) {
      return {stage->last - stage->first, stage->last - stage->first};
    }
    if (const auto* branch = std::get_if<step::If>(&step.action)) {
      return count(branch->then) + count(branch->otherwise);
    }
    if (const auto* loop = std::get_if<step::Loop>(&step.action)) {
      const Nodes body = count(loop->body);
      return count(loop->head) + Nodes{body.all * most_turns(*loop), body.launches};
    }
    return {std::holds_alternative<step::Measure>(step.action) ? kTooMany : 0};
  }

  void append(const Steps& steps) {
    for (const PlanStep& step : steps) append(step);
  }

  void append(const PlanStep& step) {
    if (const auto* stage = std::get_if<step::Stage>(&step.action)) {
      if (stage->first < stage->last) stages_.push_back(outline_.number_of(*stage));
    } else if (const auto* branch = std::get_if<step::If>(&step.action)) {
      append(branch->then);
      append(branch->otherwise);
    } else if (const auto* loop = std::get_if<step::Loop>(&step.action)) {
      append(loop->head);
      const size_t start = stages_.size();
      append(loop->body);
      const size_t end = start + (stages_.size() - start) * most_turns(*loop);
      for (size_t from = start; stages_.size() < end; ++from) stages_.push_back(stages_[from]);
    }
  }

  /// Makes graphs that hold nothing but these steps.
  void split(const Steps& steps) {
    end_graph();
    for (const PlanStep& step : steps) {
      const Nodes nodes = count(step);
      const auto* branch = std::get_if<step::If>(&step.action);
      if (branch != nullptr && nodes.all > 0) {
        split(branch->then);
        split(branch->otherwise);
      } else if (fits(nodes)) {
        spare_ -= nodes.all - nodes.launches;
        nodes_ += nodes.all;
        append(step);
      } else if (const auto* loop = std::get_if<step::Loop>(&step.action)) {
        split(loop->head);
        split(loop->body);
      } else {
        end_graph();
      }
    }
    end_graph();
  }

  void end_graph() {
    if (std::exchange(nodes_, 0) >= kFewestGraphNodes) layouts_.push_back({stages_});
    stages_.clear();
  }

  const FoundDims& found_;
  const runtime::Outline& outline_;
  int64_t spare_ = kMostTurnNodes;
  std::vector<size_t> stages_;  ///< Of the graph that is being laid out.
  int64_t nodes_ = 0;
  std::vector<GraphLayout> layouts_;
};

}  // namespace

std::vector<GraphLayout> lay_out_graphs(const runtime::ArgumentTable& arguments) {
  return Layouts(arguments).run();
}

}  // namespace detc::cuda
