#include "opt/stages/stages.h"
#include "support/text.h"

namespace detc {
namespace {

class Lister {
 public:
  explicit Lister(const StagedGraph& staged) : staged_(staged) {}

  std::string list(const Steps& steps) {
    std::string text;
    for (const PlanStep& each : steps) {
      text += std::visit([&](const auto& action) { return describe(action); }, each.action);
    }
    return text;
  }

 private:
  std::string line(const std::string& text) const {
    return cat(std::string(2 * depth_, ' '), text, '\n');
  }

  std::string nested(const std::string& title, const Steps& steps) {
    std::string text = line(title);
    ++depth_;
    text += list(steps);
    --depth_;
    return text;
  }

  std::string slots(const std::vector<int64_t>& numbers) const {
    std::vector<std::string> names;
    names.reserve(numbers.size());
    for (const int64_t number : numbers) {
      const Buffer& slot = staged_.slots[number];
      names.push_back(slot.space == Space::Arena ? cat('s', number) : cat(slot.space, slot.index));
    }
    return join(names);
  }

  std::string describe(const step::Stage& numbers) const {
    const Stage& stage = staged_.stages[numbers.first];
    std::vector<Op> ops;
    for (const Node& node : stage.graph.nodes) {
      if (is_elementwise(node.op) || node.op >= Op::Concat) ops.push_back(node.op);
    }
    return line(cat("stage ", numbers.first, ": ", slots(stage.outputs), " = ",
                    ops.empty() ? "copy" : join(ops, " "), " of (", slots(stage.inputs), ')'));
  }
  std::string describe(const step::Measure& measure) const {
    return line(cat("measure ", Formula::spell(measure.dim), " in ", slots({measure.buffer})));
  }
  std::string describe(const step::Set& set) const {
    std::vector<std::string> sizes;
    sizes.reserve(set.sizes.size());
    for (const auto& [dim, size] : set.sizes)
      sizes.push_back(cat(Formula::spell(dim), " = ", size));
    return line("set " + join(sizes));
  }
  std::string describe(const Requirement& guard) const {
    return line(cat("require ", guard.holds));
  }
  std::string describe(const step::If& choice) {
    const std::string then = nested(cat("if ", choice.condition), choice.then);
    return then + nested("else", choice.otherwise);
  }
  std::string describe(const step::Loop& loop) {
    const std::string head = loop.head.empty() ? "" : nested("before the first turn", loop.head);
    return head + nested(cat("for ", Formula::spell(loop.turn), " < ", loop.count,
                             loop.condition == 1 ? "" : cat(" while ", loop.condition)),
                         loop.body);
  }

  const StagedGraph& staged_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const StagedGraph& staged) { return Lister(staged).list(staged.steps); }

}  // namespace detc
