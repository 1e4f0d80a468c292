#include <algorithm>

#include "ptx/kernel.h"

// Ranks follow a topological order of the control-flow graph in which each loop is contiguous and
// its header comes last. So lanes wait at a join for those that can still reach it, at a loop's
// header for those still in this iteration, and after a loop for those still inside.
namespace cudasim {
namespace {

class Ranker {
 public:
  Ranker(std::vector<Instruction>& code, uint32_t first) : code_(code), next_rank_(first) {
    find_blocks(first);
    for (BasicBlock& block : blocks_) link(block);
  }

  void run() {
    std::vector<int> all(blocks_.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int>(i);
    rank_subgraph(all);
  }

 private:
  using Component = std::vector<int>;
  static constexpr int kUnvisited = 0, kOutside = INT32_MAX;

  struct BasicBlock {
    uint32_t first, end;
    std::vector<int> successors;
    int number = kOutside;
  };

  static bool jumps(const Instruction& instruction) {
    return instruction.flow == Flow::Branch || instruction.flow == Flow::Table;
  }

  void find_blocks(uint32_t first) {
    starts_ = {first, static_cast<uint32_t>(code_.size())};
    for (uint32_t at = first; at < code_.size(); ++at) {
      if (jumps(code_[at]) || code_[at].flow == Flow::Exit) starts_.push_back(at + 1);
      if (!jumps(code_[at])) continue;
      for (const uint32_t target : code_[at].targets) starts_.push_back(target);
    }
    std::sort(starts_.begin(), starts_.end());
    starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
    for (size_t i = 0; i + 1 < starts_.size(); ++i) blocks_.push_back({starts_[i], starts_[i + 1]});
  }

  void link(BasicBlock& block) {
    const Instruction& last = code_[block.end - 1];
    const auto add = [&](uint32_t at) {
      block.successors.push_back(std::lower_bound(starts_.begin(), starts_.end(), at) -
                                 starts_.begin());
    };
    if (jumps(last)) std::for_each(last.targets.begin(), last.targets.end(), add);
    if (last.guard || !(jumps(last) || last.flow == Flow::Exit)) add(block.end);
  }

  /// Tarjan's algorithm. Components come out last first, each with its header at the front.
  int visit(int at, std::vector<Component>& components) {
    const size_t depth = stack_.size();
    stack_.push_back(at);
    int lowest = blocks_[at].number = ++visits_;
    for (const int next : blocks_[at].successors) {
      const int number = blocks_[next].number;
      lowest = std::min(lowest, number == kUnvisited ? visit(next, components) : number);
    }
    if (lowest == blocks_[at].number) {
      components.emplace_back(stack_.begin() + depth, stack_.end());
      stack_.resize(depth);
      for (const int member : components.back()) blocks_[member].number = kOutside;
    }
    return lowest;
  }

  void rank_subgraph(const std::vector<int>& members) {
    for (const int at : members) blocks_[at].number = kUnvisited;
    std::vector<Component> components;
    for (const int at : members) {
      if (blocks_[at].number == kUnvisited) visit(at, components);
    }
    for (auto component = components.rbegin(); component != components.rend(); ++component) {
      rank_subgraph({component->begin() + 1, component->end()});
      const BasicBlock& header = blocks_[component->front()];
      for (uint32_t at = header.first; at < header.end; ++at) code_[at].rank = next_rank_++;
    }
  }

  std::vector<Instruction>& code_;
  uint32_t next_rank_;
  std::vector<uint32_t> starts_;
  std::vector<BasicBlock> blocks_;
  std::vector<int> stack_;
  int visits_ = 0;
};

}  // namespace

void rank_for_reconvergence(std::vector<Instruction>& code, uint32_t first) {
  Ranker(code, first).run();
}

}  // namespace cudasim
