#include "opt/fusion/horizontal.h"

#include <algorithm>

#include "opt/fusion/ready_list.h"
#include "opt/rewrite/sizes.h"

namespace detc {
namespace {

/// A larger kernel fills a device alone.
constexpr int64_t kMaxElements = 1 << 22;
/// Even at their bounds, the tasks of all members can be counted in 32 bits.
constexpr int64_t kMaxElementsAtBounds = 1 << 26;
/// A GPU kernel has 4 KiB of parameters, for its buffers and its sizes.
constexpr size_t kMaxParameters = 500;
/// A launch's number of tasks is one formula, with a term for each different ranged member.
constexpr size_t kMaxRangedMembers = 16;
constexpr size_t kMaxExprs = 4096;

// A GPU launch has the threads of its widest member and the registers of its heaviest, and cannot
// have both at their most. Shared memory is also the largest member's, so it always fits.
bool is_wide(const Kernel& kernel) {
  return kernel.hero == Hero::Reduction && kernel.extents[kTerm].high() > 8 * kLaneBlock;
}
bool is_heavy(const Kernel& kernel) { return kernel.exprs.size() > 32; }

/// The launch that is being filled.
class Launch {
 public:
  const std::vector<size_t>& members() const { return members_; }

  bool has_room_for(const Kernel& kernel) const {
    if (members_.empty()) return true;
    const size_t parameters = kernel.parameters.size() + dims_of(kernel).size();
    return buffers_.size() + dims_.size() + parameters <= kMaxParameters &&
           exprs_ + kernel.exprs.size() <= kMaxExprs &&
           !((wide_ || is_wide(kernel)) && (heavy_ || is_heavy(kernel))) &&
           (kernel.extents.is_fixed() || ranged_.size() < kMaxRangedMembers ||
            ranged_.contains(to_string(kernel)));
  }

  void add(size_t number, const Kernel& kernel) {
    members_.push_back(number);
    for (const Parameter& parameter : kernel.parameters) buffers_.insert(parameter.node);
    dims_.merge(dims_of(kernel));
    if (!kernel.extents.is_fixed()) ranged_.insert(to_string(kernel));
    exprs_ += kernel.exprs.size();
    wide_ = wide_ || is_wide(kernel);
    heavy_ = heavy_ || is_heavy(kernel);
  }

 private:
  std::vector<size_t> members_;
  std::set<NodeId> buffers_;
  DimRanges dims_;
  /// The descriptions of the members whose extents are ranged.
  std::set<std::string> ranged_;
  size_t exprs_ = 0;
  bool wide_ = false, heavy_ = false;
};

/// Walks the kernels in order. Small ones wait in an open launch until something needs them, and
/// then take along the later ones that are ready.
class HorizontalFuser {
 public:
  explicit HorizontalFuser(const Program& program)
      : kernels_(program.kernels), ready_list_(program) {
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      if (ready_list_.is_ready(kernel) && is_candidate(kernel)) ready_.insert(kernel);
    }
  }

  std::vector<Kernel> run() && {
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      const bool blocked = !ready_list_.is_ready(kernel) || ready_list_.is_pinned(kernel) ||
                           (is_candidate(kernel) && !open_.has_room_for(kernels_[kernel]));
      if (!ready_list_.is_done(kernel) && blocked) close_launch();
      ready_list_.settle(kernel);
      if (ready_list_.is_done(kernel)) continue;
      if (is_candidate(kernel)) {
        join_launch(kernel);
        if (!ready_list_.may_delay(kernel)) close_launch();
      } else {
        emit({kernel});
      }
    }
    close_launch();
    return std::move(result_);
  }

 private:
  bool is_candidate(size_t number) const {
    const Kernel& kernel = kernels_[number];
    if (kernel.hero != Hero::Loop && kernel.hero != Hero::Reduction) return false;
    const Size elements = product(kernel.extents);
    return typical(elements) <= kMaxElements && elements.high() <= kMaxElementsAtBounds &&
           !ready_list_.is_pinned(number) && !is_stream_candidate(kernel);
  }

  void join_launch(size_t kernel) {
    open_.add(kernel, kernels_[kernel]);
    ready_.erase(kernel);
  }

  void close_launch() {
    if (open_.members().empty()) return;
    for (const size_t delayed : open_.members()) ready_list_.settle(delayed);
    while (!ready_.empty()) {
      const size_t next = *ready_.begin();
      if (!open_.has_room_for(kernels_[next]) || !ready_list_.may_hasten(next)) break;
      join_launch(next);
    }
    emit(open_.members());
    open_ = {};
  }

  void emit(const std::vector<size_t>& members) {
    // A total order: the hero, then the extents axis by axis, then the whole description.
    std::set<std::tuple<Hero, Dims, std::string, size_t>> sorted;
    for (const size_t member : members) {
      const Kernel& kernel = kernels_[member];
      sorted.emplace(kernel.hero, kernel.extents.high(),
                     members.size() > 1 ? to_string(kernel) : "", member);
    }
    const size_t first = result_.size();
    for (const auto& [hero, extents, text, member] : sorted) {
      result_.push_back(kernels_[member]);
      result_.back().beside_previous = result_.size() - 1 > first;
      for (const size_t kernel : ready_list_.finish(member)) {
        if (is_candidate(kernel)) ready_.insert(kernel);
      }
    }
  }

  const std::vector<Kernel>& kernels_;
  ReadyList ready_list_;
  std::set<size_t> ready_;
  Launch open_;
  std::vector<Kernel> result_;
};

}  // namespace

Program fuse_horizontally(Program program) {
  program.kernels = HorizontalFuser(program).run();
  return program;
}

}  // namespace detc
