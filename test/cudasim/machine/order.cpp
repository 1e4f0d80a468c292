#include "machine/order.h"

#include <algorithm>
#include <bit>

#include "fault.h"

namespace cudasim {

std::string Dim3::text() const { return cudasim::text({"(", x, ",", y, ",", z, ")"}); }

uint64_t Activity::block_of(Stamp access) const {
  const auto later = std::partition_point(blocks.begin(), blocks.end(),
                                          [&](const auto& turn) { return turn.first <= access; });
  return later[-1].second;
}

std::string Activity::describe(Stamp access) const {
  if (!kernel) return name;
  const uint32_t at = stamp::instruction(access);
  return text({name, ", PTX line ",
               at == stamp::kUnknownInstruction ? Piece("unknown") : Piece(kernel->code[at].line),
               ", block ", grid.position_of(block_of(access)).text(), ", thread ",
               block.position_of(stamp::thread(access)).text()});
}

void Order::begin(Activity& activity, std::vector<const Activity*> concurrent) {
  current_ = &activity;
  concurrent_ = std::move(concurrent);
  std::sort(concurrent_.begin(), concurrent_.end(),
            [](const Activity* a, const Activity* b) { return a->first < b->first; });
  activity.first = activity_start_ = turn_start_ = block_.start = block_.barrier = tick();
  settled_ = concurrent_.empty() ? activity_start_ : concurrent_.front()->first;
  block_.has_fine_order = false;
  releases_.clear();
}

void Order::begin_turn() { current_->blocks.emplace_back(turn_start_ = tick(), block_.index); }

void Order::begin_block(uint64_t index) {
  block_.index = index;
  begin_turn();
  block_.start = block_.barrier = turn_start_;
  block_.has_fine_order = false;
  block_.threads.clear();
}

void Order::resume_block(BlockOrder block) {
  block_ = std::move(block);
  begin_turn();
}

void Order::warp_barrier(uint32_t warp, Mask lanes) {
  block_.has_fine_order = true;
  tick();
  if (lanes == kAllLanes) {
    block_.whole_warp_barrier[warp] = now_;
    return;
  }
  block_.warp_clocks.resize(kLanes);
  std::array<Stamp, kLanes> joined{};
  for (Mask rest = lanes; rest != 0; rest &= rest - 1) {
    const auto& clock = block_.warp_clocks[warp][std::countr_zero(rest)];
    for (int lane = 0; lane < kLanes; ++lane) joined[lane] = std::max(joined[lane], clock[lane]);
    joined[std::countr_zero(rest)] = now_;
  }
  for (Mask rest = lanes; rest != 0; rest &= rest - 1) {
    block_.warp_clocks[warp][std::countr_zero(rest)] = joined;
  }
}

Order::Release Order::release_by(uint32_t thread, Scope scope) {
  return {block_.index, block_.barrier, tick(), thread, scope};
}

void Order::fence(uint32_t thread, Scope scope) {
  ThreadOrder& order = block_.threads[thread];
  order.fence = release_by(thread, scope);
  for (const auto& [location, count] : order.observed) {
    order.acquired[location] = {count, now_, scope};
    block_.has_fine_order = true;
  }
  order.observed.clear();
}

void Order::strong_read(uint32_t thread, uint64_t location, const Instruction& instruction) {
  const auto found = releases_.find(location);
  if (found == releases_.end()) return;
  if (instruction.acquires) {
    block_.threads[thread].acquired[location] = {found->second.size(), tick(), instruction.scope};
    block_.has_fine_order = true;
  } else {
    block_.threads[thread].observed[location] = found->second.size();
  }
}

void Order::strong_write(uint32_t thread, uint64_t location, const Instruction& instruction) {
  if (instruction.releases) {
    releases_[location].push_back(release_by(thread, instruction.scope));
  } else if (const auto found = block_.threads.find(thread);
             found != block_.threads.end() && found->second.fence.time != 0) {
    releases_[location].push_back(found->second.fence);
  }
}

const Activity* Order::concurrent_owner(Stamp access) const {
  const auto found = std::partition_point(concurrent_.begin(), concurrent_.end(),
                                          [&](const Activity* one) { return one->end <= access; });
  return found != concurrent_.end() && (*found)->first <= access ? *found : nullptr;
}

bool Order::seen_through_warp(Stamp earlier, uint32_t thread) const {
  const uint32_t warp = thread / kLanes;
  if (!is_own(earlier) || stamp::warp(earlier) != warp) return false;
  return earlier < block_.whole_warp_barrier[warp] ||
         (!block_.warp_clocks.empty() &&
          earlier < block_.warp_clocks[warp][thread % kLanes][stamp::thread(earlier) % kLanes]);
}

bool Order::published(Stamp earlier, uint64_t location, const Acquired& acquired) const {
  const std::vector<Release>& releases = releases_.at(location);
  const uint64_t block = current_->block_of(earlier);
  const Scope needed = block == block_.index ? Scope::Block : Scope::Device;
  return std::any_of(releases.begin(), releases.begin() + acquired.count, [&](const Release& one) {
    if (one.block != block || std::min(one.scope, acquired.scope) < needed) return false;
    return earlier < one.barrier || (earlier < one.time && stamp::thread(earlier) == one.thread);
  });
}

bool Order::finely_ordered(Stamp earlier, uint32_t thread) const {
  if (seen_through_warp(earlier, thread)) return true;
  for (const auto& [acquirer, order] : block_.threads) {
    for (const auto& [location, acquired] : order.acquired) {
      const bool known = acquirer == thread || acquired.time < block_.barrier ||
                         seen_through_warp(stamp::by(acquired.time, acquirer), thread);
      if (known && published(earlier, location, acquired)) return true;
    }
  }
  return false;
}

bool Order::conflict(Stamp earlier, Stamp access) const {
  if (!stamp::writes(earlier) && !stamp::writes(access)) return false;
  const Scope needed = is_own(earlier) ? Scope::Block : Scope::Device;
  return std::min(stamp::scope(earlier), stamp::scope(access)) < needed;
}

std::string Order::describe_race(Stamp earlier, Stamp access) const {
  const Activity* other = concurrent_owner(earlier);
  const char* kind = other != nullptr                              ? "between streams"
                     : !is_own(earlier)                            ? "between blocks"
                     : stamp::warp(earlier) == stamp::warp(access) ? "within a warp"
                                                                   : "within a block";
  return text({"race ", kind, ": nothing orders it after the ",
               stamp::writes(earlier) ? "write" : "read", " by ",
               (other != nullptr ? other : current_)->describe(earlier)});
}

}  // namespace cudasim
