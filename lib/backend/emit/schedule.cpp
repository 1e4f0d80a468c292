#include "backend/emit/schedule.h"

#include <algorithm>

namespace detc {

Size Step::launched_tasks() const {
  Size runs = 1;
  for (const Condition& condition : when) runs *= condition.indicator();
  return runs * max(tasks, 0);
}

Schedule by_size(const Condition& condition, const std::function<Schedule()>& then,
                 const std::function<Schedule()>& otherwise) {
  if (surely(condition)) return then();
  if (!maybe(condition)) return otherwise();
  Schedule first = then(), second = otherwise();
  for (Step& step : first.steps) {
    step.when.push_back(condition);
    if (step.name.empty()) step.name = first.name;
  }
  for (Step& step : second.steps) step.when.push_back(!condition);
  std::ranges::move(second.steps, std::back_inserter(first.steps));
  return {std::move(second.name), std::move(first.steps),
          std::max(first.workspace_bytes, second.workspace_bytes)};
}

}  // namespace detc
