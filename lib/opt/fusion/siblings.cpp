#include "opt/fusion/siblings.h"

#include <algorithm>
#include <map>

#include "opt/fusion/ready_list.h"
#include "support/text.h"

namespace detc {
namespace {

/// These keep a merged kernel's values in registers.
constexpr size_t kMaxExprs = 128;
constexpr size_t kMaxStores = 8;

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

/// Builds one kernel from several with the same axes, with equal expressions once.
class Merger {
 public:
  explicit Merger(const Kernel& first)
      : merged_{.hero = first.hero, .extents = first.extents, .order = first.order} {
    for (int axis = 0; axis < int(first.extents.size()); ++axis) axes_.push_back(first.axis(axis));
    add(first);
  }

  bool has_room_for(const Kernel& kernel) const {
    return merged_.exprs.size() + kernel.exprs.size() <= kMaxExprs &&
           merged_.stores.size() + kernel.stores.size() <= kMaxStores;
  }

  void add(const Kernel& kernel) {
    std::vector<int> parameters;
    for (const Parameter& parameter : kernel.parameters) {
      const auto known = std::ranges::find(merged_.parameters, parameter.node, &Parameter::node);
      parameters.push_back(int(known - merged_.parameters.begin()));
      if (known == merged_.parameters.end()) merged_.parameters.push_back(parameter);
    }
    std::vector<ExprId> ids;
    for (Expr expr : kernel.exprs) {
      for (ExprId& operand : expr.operands) operand = ids[operand];
      expr.index = substitute(expr.index, axes_, ids);
      if (expr.kind == Expr::Kind::Load) expr.parameter = parameters[expr.parameter];
      const auto [entry, added] = ids_.try_emplace(expr, ExprId(merged_.exprs.size()));
      if (added) merged_.exprs.push_back(std::move(expr));
      ids.push_back(entry->second);
    }
    for (Store store : kernel.stores) {
      store.parameter = parameters[store.parameter];
      store.value = ids[store.value];
      merged_.stores.push_back(std::move(store));
    }
    for (const std::string& name : kernel.names) {
      if (names_.insert(name).second) merged_.names.push_back(name);
    }
  }

  Kernel finish() && { return std::move(merged_); }

 private:
  Kernel merged_;
  Position axes_;
  std::map<Expr, ExprId> ids_;
  std::set<std::string> names_;
};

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
