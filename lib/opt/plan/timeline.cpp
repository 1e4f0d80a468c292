#include "opt/plan/timeline.h"

#include <set>

namespace detc {
namespace {

class Timeline {
 public:
  explicit Timeline(const Plan& plan) : plan_(plan) {}

  std::vector<Launch> build() && {
    join();
    add(plan_.steps);
    std::vector<size_t> first(plan_.buffers.size(), launches_.size()), last(plan_.buffers.size());
    for (size_t index = 0; index < launches_.size(); ++index) {
      for (const Argument& argument : launches_[index].arguments) {
        first[argument.buffer] = std::min(first[argument.buffer], index);
        last[argument.buffer] = index;
      }
    }
    for (const auto& [start, end] : bodies_) {
      std::set<int64_t> lasting;
      for (size_t index = start + 1; index < end; ++index) {
        for (const auto& [buffer, writes] : launches_[index].arguments) {
          if (first[buffer] < start || last[buffer] > end) lasting.insert(buffer);
        }
      }
      for (const int64_t buffer : lasting) {
        for (const size_t index : {start, end}) launches_[index].arguments.push_back({buffer});
      }
    }
    return std::move(launches_);
  }

 private:
  /// Adds a launch that follows all before it, and that all after it follow.
  size_t join() {
    Launch launch;
    for (size_t index = last_join_; index < launches_.size(); ++index) {
      if (launches_[index].stream != 0) launch.waits.push_back(int64_t(index));
    }
    launches_.push_back(std::move(launch));
    return last_join_ = launches_.size() - 1;
  }

  void add(const step::Stage& stage) {
    const int64_t shift = std::ssize(launches_) - stage.first;
    for (int64_t index = stage.first; index < stage.last; ++index) {
      const Launch& planned = plan_.launches[index];
      Launch launch{
          .arguments = planned.arguments, .stream = planned.stream, .waits = {int64_t(last_join_)}};
      for (const int64_t wait : planned.waits) launch.waits.push_back(wait + shift);
      launches_.push_back(std::move(launch));
    }
    join();
  }

  void add(const Steps& steps) {
    for (const PlanStep& each : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&each.action)) add(*stage);
      if (const auto* measure = std::get_if<step::Measure>(&each.action)) {
        const size_t place = join();
        launches_[place].arguments.push_back({measure->buffer});
      }
      if (const auto* choice = std::get_if<step::If>(&each.action)) {
        add(choice->then);
        add(choice->otherwise);
      }
      if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        add(loop->head);
        const size_t start = join();
        add(loop->body);
        bodies_.emplace_back(start, join());
      }
    }
  }

  const Plan& plan_;
  std::vector<Launch> launches_;
  size_t last_join_ = 0;
  /// The joins before and after each loop's body.
  std::vector<std::pair<size_t, size_t>> bodies_;
};

}  // namespace

std::vector<Launch> timeline_of(const Plan& plan) { return Timeline(plan).build(); }

}  // namespace detc
