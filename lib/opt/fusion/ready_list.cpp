#include "opt/fusion/ready_list.h"

#include <algorithm>
#include <utility>

namespace detc {

ReadyList::ReadyList(const Program& program)
    : program_(program),
      arena_bytes_(program.graph.nodes.size()),
      writers_left_(program.graph.nodes.size()),
      readers_(program.graph.nodes.size()),
      unwritten_(program.kernels.size()),
      done_(program.kernels.size()),
      pinned_(program.kernels.size()),
      charged_(program.kernels.size()) {
  const Graph& graph = program.graph;
  const std::set<NodeId> results(graph.results.begin(), graph.results.end());
  const std::set<NodeId> aliased = aliased_nodes(program);
  for (size_t kernel = 0; kernel < program.kernels.size(); ++kernel) {
    for (const Parameter& parameter : program.kernels[kernel].parameters) {
      const NodeId node = parameter.node;
      if (parameter.writes) {
        ++writers_left_[node];
        if (aliased.contains(node)) pinned_[kernel] = true;
        if (!results.contains(node)) arena_bytes_[node] = graph.nodes[node].type.bytes().high();
      } else if (writers_left_[node] > 0) {
        readers_[node].push_back(kernel);
        ++unwritten_[kernel];
      }
    }
  }
  constexpr int64_t kNegligibleBytes = 256 << 10;
  allowance_ = kNegligibleBytes;
  for (const int64_t bytes : arena_bytes_) allowance_ = std::max(allowance_, bytes / 4);
}

bool ReadyList::charge(size_t kernel, bool writes) {
  int64_t bytes = 0;
  for (const Parameter& parameter : program_.kernels[kernel].parameters) {
    if (parameter.writes == writes) bytes += arena_bytes_[parameter.node];
  }
  if (pinned_[kernel] || bytes > allowance_) return false;
  allowance_ -= bytes;
  charged_[kernel] = bytes;
  return true;
}

void ReadyList::settle(size_t kernel) { allowance_ += std::exchange(charged_[kernel], 0); }

std::vector<size_t> ReadyList::finish(size_t kernel) {
  done_[kernel] = true;
  std::vector<size_t> ready;
  for (const Parameter& parameter : program_.kernels[kernel].parameters) {
    if (!parameter.writes || --writers_left_[parameter.node] > 0) continue;
    for (const size_t reader : readers_[parameter.node]) {
      if (--unwritten_[reader] == 0) ready.push_back(reader);
    }
  }
  return ready;
}

}  // namespace detc
