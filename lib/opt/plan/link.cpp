#include "opt/plan/link.h"

#include <algorithm>

#include "opt/plan/memory.h"

namespace detc {
namespace {

class Linker {
 public:
  Linker(const StagedGraph& staged, std::vector<Plan> plans,
         const std::vector<int64_t>& check_offsets)
      : staged_(staged),
        plans_(std::move(plans)),
        check_offsets_(check_offsets),
        slots_(staged.slots.size(), -1) {}

  Plan link() && {
    plan_.steps = linked(staged_.steps);
    plan_memory(plan_);
    return std::move(plan_);
  }

 private:
  Steps linked(Steps steps) {
    for (PlanStep& each : steps) {
      if (auto* stage = std::get_if<step::Stage>(&each.action)) *stage = append(stage->first);
      if (auto* measure = std::get_if<step::Measure>(&each.action))
        measure->buffer = of_slot(measure->buffer);
      if (auto* choice = std::get_if<step::If>(&each.action)) {
        choice->then = linked(std::move(choice->then));
        choice->otherwise = linked(std::move(choice->otherwise));
      }
      if (auto* loop = std::get_if<step::Loop>(&each.action)) {
        loop->head = linked(std::move(loop->head));
        loop->body = linked(std::move(loop->body));
      }
    }
    std::erase_if(steps, [](const PlanStep& each) {
      const auto* stage = std::get_if<step::Stage>(&each.action);
      return stage != nullptr && stage->first == stage->last;
    });
    return steps;
  }

  int64_t add(const Buffer& buffer) {
    plan_.buffers.push_back(buffer);
    return std::ssize(plan_.buffers) - 1;
  }

  int64_t of_slot(int64_t slot) {
    if (slots_[slot] < 0) slots_[slot] = add(staged_.slots[slot]);
    return slots_[slot];
  }

  int64_t of_stage(int64_t number, Buffer buffer) {
    const Stage& stage = staged_.stages[number];
    if (buffer.space == Space::Input) return of_slot(stage.inputs[buffer.index]);
    if (buffer.space == Space::Output) return of_slot(stage.outputs[buffer.index]);
    if (buffer.space == Space::Checks) buffer.offset = check_offsets_[number];
    return add(buffer);
  }

  step::Stage append(int64_t number) {
    Plan& part = plans_[number];
    std::vector<int64_t> buffers;
    buffers.reserve(part.buffers.size());
    for (const Buffer& buffer : part.buffers) buffers.push_back(of_stage(number, buffer));
    const int64_t first = std::ssize(plan_.launches);
    for (Launch& launch : part.launches) {
      for (Argument& argument : launch.arguments) argument.buffer = buffers[argument.buffer];
      for (int64_t& wait : launch.waits) wait += first;
      plan_.launches.push_back(std::move(launch));
    }
    plan_.streams = std::max(plan_.streams, part.streams);
    return {first, std::ssize(plan_.launches)};
  }

  const StagedGraph& staged_;
  std::vector<Plan> plans_;
  const std::vector<int64_t>& check_offsets_;
  std::vector<int64_t> slots_;
  Plan plan_;
};

}  // namespace

Plan link_stages(const StagedGraph& staged, std::vector<Plan> plans,
                 const std::vector<int64_t>& check_offsets) {
  if (staged.steps.empty()) return std::move(plans[0]);
  return Linker(staged, std::move(plans), check_offsets).link();
}

}  // namespace detc
