#include "machine/order.h"

#include <algorithm>
#include <bit>

#include "fault.h"

namespace cudasim {

std::string Dim3::text() const { return cudasim::text({"(", x, ",", y, ",", z, ")"}); }

std::string Activity::describe(Stamp access) const {
  if (!kernel) return name;
  const auto owner = std::partition_point(blocks.begin(), blocks.end(),
                                          [&](const auto& entry) { return entry.first <= access; });
  const uint32_t at = stamp::instruction(access);
  return text({name, ", PTX line ",
               at == stamp::kUnknownInstruction ? Piece("unknown") : Piece(kernel->code[at].line),
               ", block ", grid.position_of(owner[-1].second).text(), ", thread ",
               block.position_of(stamp::thread(access)).text()});
}

void Order::begin(Activity& activity, std::vector<const Activity*> concurrent) {
  current_ = &activity;
  concurrent_ = std::move(concurrent);
  std::sort(concurrent_.begin(), concurrent_.end(),
            [](const Activity* a, const Activity* b) { return a->first < b->first; });
  activity.first = activity_start_ = block_start_ = barrier_ = tick();
  settled_ = concurrent_.empty() ? activity_start_ : concurrent_.front()->first;
  has_fine_order_ = false;
  releases_.clear();
}

void Order::begin_block(uint64_t index) {
  block_start_ = barrier_ = tick();
  current_->blocks.emplace_back(block_start_, index);
  has_fine_order_ = false;
  threads_.clear();
}

void Order::warp_barrier(uint32_t warp, Mask lanes) {
  has_fine_order_ = true;
  tick();
  if (lanes == kAllLanes) {
    whole_warp_barrier_[warp] = now_;
    return;
  }
  warp_clocks_.resize(kLanes);
  std::array<Stamp, kLanes> joined{};
  for (Mask rest = lanes; rest != 0; rest &= rest - 1) {
    const auto& clock = warp_clocks_[warp][std::countr_zero(rest)];
    for (int lane = 0; lane < kLanes; ++lane) joined[lane] = std::max(joined[lane], clock[lane]);
    joined[std::countr_zero(rest)] = now_;
  }
  for (Mask rest = lanes; rest != 0; rest &= rest - 1) {
    warp_clocks_[warp][std::countr_zero(rest)] = joined;
  }
}

Order::Release Order::release_by(uint32_t thread, Scope scope) {
  return {block_start_, barrier_, tick(), thread, scope};
}

void Order::fence(uint32_t thread, Scope scope) {
  ThreadOrder& order = threads_[thread];
  order.fence = release_by(thread, scope);
  for (const auto& [location, count] : order.observed) {
    order.acquired[location] = {count, now_, scope};
    has_fine_order_ = true;
  }
  order.observed.clear();
}

void Order::strong_read(uint32_t thread, uint64_t location, const Instruction& instruction) {
  const auto found = releases_.find(location);
  if (found == releases_.end()) return;
  if (instruction.acquires) {
    threads_[thread].acquired[location] = {found->second.size(), tick(), instruction.scope};
    has_fine_order_ = true;
  } else {
    threads_[thread].observed[location] = found->second.size();
  }
}

void Order::strong_write(uint32_t thread, uint64_t location, const Instruction& instruction) {
  if (instruction.releases) {
    releases_[location].push_back(release_by(thread, instruction.scope));
  } else if (const auto found = threads_.find(thread);
             found != threads_.end() && found->second.fence.time != 0) {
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
  if (earlier < block_start_ || stamp::warp(earlier) != warp) return false;
  return earlier < whole_warp_barrier_[warp] ||
         (!warp_clocks_.empty() &&
          earlier < warp_clocks_[warp][thread % kLanes][stamp::thread(earlier) % kLanes]);
}

bool Order::published(Stamp earlier, uint64_t location, const Acquired& acquired) const {
  const auto first = releases_.at(location).begin();
  auto release = std::partition_point(first, first + acquired.count, [&](const Release& one) {
    return one.block_start <= earlier;
  });
  const Scope needed = earlier >= block_start_ ? Scope::Block : Scope::Device;
  for (const auto last = release; release != first;) {
    if ((--release)->block_start != last[-1].block_start) break;
    if (std::min(release->scope, acquired.scope) < needed) continue;
    if (earlier < release->barrier) return true;
    if (earlier < release->time && stamp::thread(earlier) == release->thread) return true;
  }
  return false;
}

bool Order::finely_ordered(Stamp earlier, uint32_t thread) const {
  if (seen_through_warp(earlier, thread)) return true;
  for (const auto& [acquirer, order] : threads_) {
    for (const auto& [location, acquired] : order.acquired) {
      const bool known = acquirer == thread || acquired.time < barrier_ ||
                         seen_through_warp(stamp::by(acquired.time, acquirer), thread);
      if (known && published(earlier, location, acquired)) return true;
    }
  }
  return false;
}

bool Order::conflict(Stamp earlier, Stamp access) const {
  if (!stamp::writes(earlier) && !stamp::writes(access)) return false;
  const Scope needed = earlier >= block_start_ ? Scope::Block : Scope::Device;
  return std::min(stamp::scope(earlier), stamp::scope(access)) < needed;
}

std::string Order::describe_race(Stamp earlier, Stamp access) const {
  const Activity* other = concurrent_owner(earlier);
  const char* kind = other != nullptr                              ? "between streams"
                     : earlier < block_start_                      ? "between blocks"
                     : stamp::warp(earlier) == stamp::warp(access) ? "within a warp"
                                                                   : "within a block";
  return text({"race ", kind, ": nothing orders it after the ",
               stamp::writes(earlier) ? "write" : "read", " by ",
               (other != nullptr ? other : current_)->describe(earlier)});
}

}  // namespace cudasim
