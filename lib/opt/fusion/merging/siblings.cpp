#include "opt/fusion/merging/siblings.h"

#include <map>

#include "opt/fusion/merging/merger.h"
#include "opt/fusion/ready_list.h"
#include "support/text.h"

namespace detc {
namespace {

/// A text for each sweep over memory that the kernel could share. Kernels with an equal one have
/// the same axes.
std::vector<std::string> sweeps(const Kernel& kernel) {
  if (kernel.hero != Hero::Loop && kernel.hero != Hero::Reduction) return {};
  std::vector<std::string> keys;
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind != Expr::Kind::Load || dependencies(expr) != expr.operands) continue;
    const Parameter& source = kernel.parameters[expr.parameter];
    // A broadcast stays in cache.
    if (source.elements.high() <= product(kernel.extents).high() / 2) continue;
    keys.push_back(
        cat(join(kernel.extents), ' ', int(kernel.order), ' ', source.node, ' ', expr.index));
  }
  return keys;
}

class SiblingFuser {
 public:
  explicit SiblingFuser(const Program& program) : kernels_(program.kernels), ready_list_(program) {
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      if (ready_list_.is_ready(kernel)) offer(kernel);
    }
  }

  std::vector<Kernel> run() {
    std::vector<Kernel> result;
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      ready_list_.settle(kernel);
      if (!ready_list_.is_done(kernel)) result.push_back(with_siblings(kernel));
    }
    return result;
  }

 private:
  void offer(size_t kernel) {
    if (ready_list_.is_pinned(kernel)) return;
    for (const std::string& key : sweeps(kernels_[kernel])) ready_[key].insert(kernel);
  }

  void withdraw(size_t kernel) {
    for (const std::string& key : sweeps(kernels_[kernel])) ready_[key].erase(kernel);
  }

  Kernel with_siblings(size_t first) {
    withdraw(first);
    std::vector<size_t> members = {first};
    std::optional<Merger> merger;
    for (const std::string& key : sweeps(kernels_[first])) {
      while (!ready_[key].empty() && !ready_list_.is_pinned(first)) {
        const size_t next = *ready_[key].begin();
        if (!merger) merger.emplace(kernels_[first]);
        if (!merger->has_room_for(kernels_[next]) || !ready_list_.may_hasten(next)) break;
        merger->add(kernels_[next]);
        withdraw(next);
        members.push_back(next);
      }
    }
    for (const size_t member : members) {
      for (const size_t kernel : ready_list_.finish(member)) offer(kernel);
    }
    return members.size() > 1 ? std::move(*merger).finish() : kernels_[first];
  }

  const std::vector<Kernel>& kernels_;
  ReadyList ready_list_;
  std::map<std::string, std::set<size_t>> ready_;
};

}  // namespace

Program fuse_siblings(Program program) {
  program.kernels = SiblingFuser(program).run();
  return program;
}

}  // namespace detc
