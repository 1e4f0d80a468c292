#include "opt/stages/block_order.h"

#include <algorithm>

namespace detc {
namespace {

using Item = Nest::Item;
using Kind = Item::Kind;

bool is_decision(const Graph& graph, const Item& item) {
  return item.kind == Kind::Control ||
         (item.kind == Kind::Node && graph.nodes[item.id].op == Op::Measure);
}

/// The items that give what is read, of whichever region.
std::vector<Item> givers(const Nest& nest, const ReadsTable& table, const Reads& reads) {
  std::vector<Item> items;
  items.reserve(reads.nodes.size() + reads.dims.size());
  for (const NodeId id : reads.nodes) items.push_back(table.giver(id));
  for (const std::string& dim : reads.dims) items.push_back(nest.setters().at(dim));
  return items;
}

Reads all_reads(ReadsTable& table, const Item& item) {
  Reads reads = table.before(item);
  reads.add(table.of_item(item));
  return reads;
}

class BlockOrderer {
 public:
  BlockOrderer(const Graph& graph, const Nest& nest, ReadsTable& table, const Block& block)
      : graph_(graph), nest_(nest), table_(table), block_(block) {}

  BlockOrder order(const Reads& results, const Reads& kept) && {
    place_decisions();
    order_.result_round = std::max(first_round(results), first_round(kept));
    order_.rounds.resize(std::max(order_.rounds.size(), order_.result_round + 1));
    int64_t time = 0;
    for (BlockOrder::Round& round : order_.rounds) {
      round.stage_time = time;
      time += 1 + std::ssize(round.decisions);
    }
    need(results, order_.result_round);
    need(kept, order_.result_round, INT64_MAX);
    place_nodes();
    return std::move(order_);
  }

 private:
  /// The first round whose stage can read these.
  size_t first_round(const Reads& reads) const {
    size_t round = 0;
    for (const Item& item : givers(nest_, table_, reads)) {
      if (const auto own = ready_.find(item); own != ready_.end())
        round = std::max(round, own->second);
    }
    return round;
  }

  void place_decisions() {
    for (const Item& item : block_) {
      const size_t round = first_round(all_reads(table_, item));
      order_.rounds.resize(std::max(order_.rounds.size(), round + 1));
      if (item.kind == Kind::Guard) order_.rounds[round].guards.push_back(item.id);
      if (is_decision(graph_, item)) order_.rounds[round].decisions.push_back(item);
      ready_[item] = is_decision(graph_, item) ? round + 1 : round;
    }
  }

  void need(const Reads& reads, size_t round, std::optional<int64_t> time = {}) {
    for (const NodeId id : reads.nodes) {
      size_t& needed = needed_.try_emplace(id, round).first->second;
      needed = std::min(needed, round);
      order_.last_reads[id] =
          std::max(order_.last_read(id), time.value_or(order_.rounds[round].stage_time));
    }
  }

  void place_nodes() {
    for (size_t round = 0; round < order_.rounds.size(); ++round) {
      int64_t time = order_.rounds[round].stage_time;
      for (const Item& decision : order_.rounds[round].decisions) {
        need(table_.before(decision), round);
        need(table_.of_item(decision), round, ++time);
        if (decision.kind != Kind::Control) continue;
        // An exit holds its slot until just after its control, even if nothing reads it.
        for (const NodeId exit : nest_.exits(decision.id)) {
          order_.last_reads[exit] = std::max(order_.last_read(exit), time + 1);
        }
      }
    }
    for (auto item = block_.rbegin(); item != block_.rend(); ++item) {
      const auto needed = needed_.find(item->id);
      if (item->kind != Kind::Node || needed == needed_.end() ||
          graph_.nodes[item->id].op == Op::Input)
        continue;
      order_.rounds[needed->second].nodes.push_back(item->id);
      need(table_.of_item(*item), needed->second);
    }
    for (BlockOrder::Round& round : order_.rounds) std::ranges::reverse(round.nodes);
  }

  const Graph& graph_;
  const Nest& nest_;
  ReadsTable& table_;
  const Block& block_;
  BlockOrder order_;
  /// The first round whose stage can read what each item gives.
  std::map<Item, size_t> ready_;
  /// The first round that reads each value.
  std::map<NodeId, size_t> needed_;
};

}  // namespace

LoopBlocks hoist_invariants(const Graph& graph, const Nest& nest, ReadsTable& reads,
                            RegionId loop) {
  std::set<Item> changing = {{Kind::Control, loop}};
  for (const NodeId exit : nest.exits(loop)) {
    if (graph.nodes[exit].op == Op::Final)
      changing.insert({Kind::Node, graph.nodes[exit].operands[0]});
  }
  LoopBlocks blocks;
  for (const Item& item : nest.items(loop)) {
    const bool changes =
        std::ranges::any_of(givers(nest, reads, all_reads(reads, item)),
                            [&](const Item& giver) { return changing.contains(giver); });
    if (changes) changing.insert(item);
    (changes ? blocks.body : blocks.head).push_back(item);
  }
  return blocks;
}

BlockOrder order_block(const Graph& graph, const Nest& nest, ReadsTable& reads, const Block& block,
                       const Reads& results, const Reads& kept) {
  return BlockOrderer(graph, nest, reads, block).order(results, kept);
}

}  // namespace detc
