#include "bundle/step_checks.h"

#include <algorithm>
#include <set>

#include "support/text.h"

namespace detc {
namespace {

using Names = std::set<std::string>;

class StepChecker {
 public:
  StepChecker(const Variant& variant, const Plan& plan, const std::string& path)
      : variant_(variant), plan_(plan), plan_path_(path) {}

  std::vector<Finding> run() && {
    if (plan_.steps.empty()) {
      check(step::Stage{0, std::ssize(plan_.launches)}, plan_path_);
    } else {
      check_list(plan_.steps, plan_path_ + "/steps");
      require(next_launch_ == std::ssize(plan_.launches), plan_path_ + "/steps", "launch ",
              next_launch_, " is in no stage");
    }
    for (const OutputSpec& output : variant_.outputs) {
      for (const Formula& size : output.sizes) {
        for (const std::string& name : size.names()) {
          require(!variant_.found.contains(name) || are_set_.contains(name), plan_path_, "output ",
                  quote(output.name), " needs ", quote(name), ", which a run may leave unset");
        }
      }
    }
    return std::move(findings_);
  }

 private:
  template <class... Parts>
  bool require(bool holds, const std::string& path, const Parts&... parts) {
    if (!holds) findings_.push_back({path, cat(parts...)});
    return holds;
  }

  void use(const std::string& name, const std::string& path) {
    if (variant_.found.contains(name)) {
      require(are_set_.contains(name), path, quote(name), " may be used before it is set");
    } else {
      require(variant_.ranges.contains(name), path, quote(name),
              " is not among the variant's ranges or found dimensions");
    }
  }

  void use(const Formula& formula, const std::string& path) {
    for (const std::string& name : formula.names()) use(name, path);
  }

  void mark_set(const std::string& name) {
    if (are_set_.insert(name).second) history_.push_back(name);
  }

  void check_settable(const std::string& name, const std::string& path) {
    require(variant_.found.contains(name), path, quote(name), " is not a found dimension");
    require(!held_.contains(name), path, quote(name),
            " is set inside a loop whose turns it counts");
  }

  void set(const std::string& name, const std::string& path) {
    check_settable(name, path);
    mark_set(name);
  }

  /// Takes back, and gives, the dimensions that were set since `history_` had this length.
  Names forget_since(size_t length) {
    Names names(history_.begin() + static_cast<ptrdiff_t>(length), history_.end());
    for (const std::string& name : names) are_set_.erase(name);
    history_.resize(length);
    return names;
  }

  void check_list(const Steps& steps, const std::string& path) {
    for (size_t i = 0; i < steps.size(); ++i) {
      std::visit([&](const auto& action) { check(action, cat(path, '/', i)); }, steps[i].action);
    }
  }

  void check(const step::Stage& stage, const std::string& path) {
    const int64_t count = std::ssize(plan_.launches);
    require(stage.first == next_launch_, path, "the stage must start at launch ", next_launch_);
    if (!require(stage.first <= stage.last && stage.last <= count, path,
                 "the stage must end from its start to ", count)) {
      return;
    }
    for (; next_launch_ < stage.last; ++next_launch_) check_launch(stage);
  }

  void check_launch(const step::Stage& stage) {
    const Launch& launch = plan_.launches[next_launch_];
    const std::string path = cat(plan_path_, "/launches/", next_launch_);
    for (const int64_t wait : launch.waits) {
      require(wait >= stage.first, path, "it waits for launch ", wait, ", of another stage");
    }
    for (const std::string& name : launch.sizes) use(name, path);
    if (launch.task_formula) use(*launch.task_formula, path);
  }

  void check(const step::Measure& measure, const std::string& path) {
    if (require(measure.buffer < std::ssize(plan_.buffers), path, "there is no buffer ",
                measure.buffer)) {
      const Buffer& buffer = plan_.buffers[measure.buffer];
      require(buffer.space == Space::Arena && buffer.bytes >= int64_t{sizeof(int64_t)}, path,
              "it measures buffer ", measure.buffer, ", which is not 8 bytes of the arena");
    }
    set(measure.dim, path);
  }

  void check(const step::Set& step, const std::string& path) {
    for (const auto& [name, size] : step.sizes) use(size, path);
    Names names;
    for (const auto& [name, size] : step.sizes) {
      require(names.insert(name).second, path, "it sets ", quote(name), " twice");
      set(name, path);
    }
  }

  void check(const Requirement& requirement, const std::string& path) {
    use(requirement.holds, path);
  }

  void check(const step::If& branch, const std::string& path) {
    use(branch.condition, path);
    const size_t before = history_.size();
    check_list(branch.then, path + "/then");
    const Names by_then = forget_since(before);
    check_list(branch.otherwise, path + "/else");
    for (const std::string& name : forget_since(before)) {
      if (by_then.contains(name)) mark_set(name);
    }
  }

  /// It may make no turn, so nothing that it sets counts after it.
  void check(const step::Loop& loop, const std::string& path) {
    use(loop.count, path);
    use(loop.condition, path);
    check_settable(loop.turn, path);
    if (const auto turn = variant_.found.find(loop.turn); turn != variant_.found.end()) {
      require(turn->second.range.low == 0, path, "the range of its turn must start at 0");
    }
    std::vector<std::string> counters = loop.count.names();
    require(std::ranges::count(counters, loop.turn) == 0, path, "its count names its own turn");
    counters.push_back(loop.turn);

    const size_t before = history_.size();
    held_.insert(counters.begin(), counters.end());
    check_list(loop.head, path + "/head");
    mark_set(loop.turn);
    check_list(loop.body, path + "/body");
    for (const std::string& name : counters) held_.erase(held_.find(name));
    forget_since(before);
  }

  const Variant& variant_;
  const Plan& plan_;
  const std::string& plan_path_;
  int64_t next_launch_ = 0;
  /// The dimensions that are set on every path to the present step, and the same in order.
  Names are_set_;
  std::vector<std::string> history_;
  /// The turns of the loops around the present step, and the dimensions in their counts.
  std::multiset<std::string> held_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_steps(const Variant& variant, const Plan& plan,
                                 const std::string& path) {
  return StepChecker(variant, plan, path).run();
}

}  // namespace detc
