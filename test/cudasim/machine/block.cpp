#include "machine/block.h"

#include <cfenv>
#include <numeric>

#include "ptx/decoder.h"

namespace cudasim {
namespace {

constexpr uint32_t kNoRank = UINT32_MAX;
/// After this many polls that change nothing, lanes take turns at random, so that one which spins
/// cannot starve the one that it waits for. After `kPollLimit`, nothing is coming.
constexpr uint64_t kFairPolls = 1 << 8, kPollLimit = 1 << 21;
/// A block's turn lasts for this many strong accesses to global memory, on average.
constexpr uint64_t kPollsPerTurn = 4;

/// Runs one warp until all its lanes have exited or wait, or until it gives way to the others.
class WarpRunner {
 public:
  explicit WarpRunner(Warp& warp)
      : warp_(warp), block_(*warp.block), code_(block_.launch.kernel->code.data()) {}

  void run() {
    for (bool fair = block_.machine.idle_polls > kFairPolls; runnable() != 0; fair = false) {
      select(fair);
      if (!advance()) return;
    }
  }

 private:
  Mask runnable() const { return warp_.alive & ~warp_.at_barrier & ~warp_.waiting; }

  /// Picks the lanes to run, and the rank at which they must let others catch up.
  void select(bool at_random) {
    const Mask candidates = runnable();
    pc_ = warp_.pc[*Lanes{candidates}];
    for (const int lane : Lanes{candidates}) {
      if (code_[warp_.pc[lane]].rank < code_[pc_].rank) pc_ = warp_.pc[lane];
    }
    if (at_random) {
      const int lane = static_cast<int>(block_.machine.random.below(kLanes));
      if ((candidates & bit(lane)) != 0) pc_ = warp_.pc[lane];
    }
    active_ = 0;
    limit_ = kNoRank;
    for (const int lane : Lanes{candidates}) {
      if (warp_.pc[lane] == pc_) {
        active_ |= bit(lane);
      } else if (!at_random) {
        limit_ = std::min(limit_, code_[warp_.pc[lane]].rank);
      }
    }
  }

  void park(Mask lanes, uint32_t pc) {
    for (const int lane : Lanes{lanes}) warp_.pc[lane] = pc;
  }

  /// Runs the active lanes while they stay together. False if the warp gives way.
  bool advance() {
    const Instruction* at = code_ + pc_;
    do {
      ++block_.counters.warp_instructions;
      Mask lanes = active_;
      if (at->guard) lanes &= warp_.where(at->guard) ^ (at->guard_negated ? kAllLanes : 0);
      if (lanes == 0) {
        ++at;
      } else if (at->flow == Flow::Next || (at->flow == Flow::Collective && lanes == kAllLanes &&
                                            members_of(*at, lanes) == kAllLanes)) {
        at->run(warp_, *at, lanes);
        ++at;
      } else if (at->flow == Flow::Branch && lanes == active_) {
        at = code_ + at->targets[0];
      } else {
        park(active_, at->index + 1);
        return split(*at, lanes);
      }
    } while (at->rank < limit_);
    park(active_, at->index);
    return true;
  }

  bool split(const Instruction& instruction, Mask lanes) {
    switch (instruction.flow) {
      case Flow::Next:
      case Flow::Yield: return poll(instruction, lanes);
      case Flow::Branch:
      case Flow::Call: park(lanes, instruction.targets[0]); break;
      case Flow::Table: jump_by_table(instruction, lanes); break;
      case Flow::Exit:
        warp_.alive &= ~lanes;
        warp_.waiting = 0;  // They try again: no one waits for a lane that has exited.
        break;
      case Flow::Barrier:
        park(lanes, instruction.index);
        warp_.at_barrier |= lanes;
        break;
      case Flow::Collective:
      case Flow::WarpBarrier: meet(instruction, lanes); break;
    }
    return true;
  }

  bool poll(const Instruction& instruction, Mask lanes) {
    if (++block_.machine.idle_polls > kPollLimit) {
      warp_.fault(instruction, *Lanes{lanes}, Result::LaunchTimeout,
                  {"deadlock: every resident block spins on memory that none changes, and no other "
                   "block is promised to run meanwhile"});
    }
    instruction.run(warp_, instruction, lanes);
    Random& random = block_.machine.random;
    block_.gives_way = instruction.space != Space::Shared && random.below(kPollsPerTurn) == 0;
    return !block_.gives_way && random.below(2) == 0;
  }

  void jump_by_table(const Instruction& instruction, Mask lanes) {
    for (const int lane : Lanes{lanes}) {
      const uint64_t choice = warp_.get(instruction.operands[0], lane);
      if (choice >= instruction.targets.size()) {
        warp_.fault(instruction, lane, Result::IllegalInstruction,
                    {"branch index ", choice, " is past the table's end"});
      }
      warp_.pc[lane] = instruction.targets[choice];
    }
  }

  /// The lanes that all of `lanes` name as members.
  Mask members_of(const Instruction& instruction, Mask lanes) const {
    const uint32_t* members = warp_.lanes<uint32_t>(instruction.members);
    Mask common = kAllLanes;
    for (int lane = 0; lane < kLanes; ++lane) {
      common &= (lanes & bit(lane)) != 0 ? members[lane] : kAllLanes;
    }
    return common;
  }

  /// Lanes arrive at a warp-level instruction. Each group that is now complete executes it.
  void meet(const Instruction& instruction, Mask arriving) {
    park(arriving, instruction.index);
    warp_.waiting |= arriving;
    const auto members = [&](int lane) {
      return static_cast<Mask>(warp_.get(code_[warp_.pc[lane]].members, lane));
    };
    while (arriving != 0) {
      const int first = *Lanes{arriving};
      const Mask wanted = members(first);
      if ((wanted & bit(first)) == 0) {
        warp_.fault(instruction, first, Result::IllegalInstruction,
                    {"the thread is not in its own member mask ", hex(wanted)});
      }
      Mask here = 0;
      for (const int lane : Lanes{warp_.waiting & wanted}) {
        const Instruction& theirs = code_[warp_.pc[lane]];
        const bool same = &theirs == &instruction || (theirs.flow == Flow::WarpBarrier &&
                                                      instruction.flow == Flow::WarpBarrier);
        if (same && members(lane) == wanted) here |= bit(lane);
      }
      arriving &= ~here;
      if (here != (wanted & warp_.alive)) continue;
      instruction.run(warp_, instruction, here);
      warp_.waiting &= ~here;
      for (const int lane : Lanes{here}) ++warp_.pc[lane];
    }
  }

  Warp& warp_;
  Block& block_;
  const Instruction* code_;
  uint32_t pc_ = 0, limit_ = kNoRank;
  Mask active_ = 0;
};

void set_special_registers(Warp& warp, bool varying_by_block) {
  for (const Kernel::Special& special : warp.block->launch.kernel->specials) {
    const SpecialRegister& definition = special_registers()[special.index];
    if (definition.varies_by_block != varying_by_block) continue;
    for (int lane = 0; lane < kLanes; ++lane) {
      warp.set(special.slot, lane, definition.value(warp, lane));
    }
  }
}

void create_warp(Block& block, uint32_t index) {
  const Kernel& kernel = *block.launch.kernel;
  Warp& warp = block.warps.emplace_back();
  warp.block = &block;
  warp.index = index;
  const uint64_t threads = block.launch.block.volume() - index * kLanes;
  warp.present = threads >= kLanes ? kAllLanes : bit(static_cast<int>(threads)) - 1;
  warp.registers = std::make_unique_for_overwrite<Warp::CacheLine[]>(kernel.register_bytes / 64);
  block.machine.random.poison(warp.lanes<uint8_t>({}), kernel.register_bytes);
  for (const Kernel::Constant& constant : kernel.constants) {
    for (int lane = 0; lane < kLanes; ++lane) warp.set(constant.slot, lane, constant.value);
  }
  set_special_registers(warp, false);
  warp.local.resize(kernel.local_bytes * kLanes);
  block.machine.random.poison(warp.local.data(), warp.local.size());
}

void start_warp(Warp& warp) {
  warp.alive = warp.present;
  warp.pc.fill(warp.block->launch.kernel->entry);
  warp.local_written.assign(warp.local.size(), 0);
  for (auto& copies : warp.copies) copies.clear();
  set_special_registers(warp, true);
}

/// `barrier` is where the first thread waits. If it is an aligned barrier, all threads must wait
/// at that very instruction, except for whole warps that have exited.
void check_arrival(const Warp& warp, const Instruction& barrier) {
  const std::vector<Instruction>& code = warp.block->launch.kernel->code;
  const bool aligned = barrier.aligned;
  for (const int lane : Lanes{warp.alive}) {
    const Instruction& own = code[warp.pc[lane]];
    if (&own == &barrier) continue;
    if (aligned || own.aligned || own.mode != barrier.mode || own.run != barrier.run) {
      warp.fault(own, lane, Result::LaunchFailed,
                 {"divergent barrier: other threads wait at the one on line ", barrier.line});
    }
  }
  if (aligned && warp.alive != 0 && warp.alive != warp.present) {
    warp.fault(barrier, *Lanes{warp.present & ~warp.alive}, Result::LaunchFailed,
               {"divergent barrier: the thread exited while others of its warp wait here"});
  }
}

/// Called when no warp can run. False if the block has finished.
bool release_barrier(Block& block) {
  const std::vector<Instruction>& code = block.launch.kernel->code;
  const Instruction* barrier = nullptr;
  for (const Warp& warp : block.warps) {
    if (warp.waiting != 0) {
      const int lane = *Lanes{warp.waiting};
      const Instruction& stuck = code[warp.pc[lane]];
      warp.fault(stuck, lane, Result::LaunchFailed,
                 {"divergent warp: not every lane of the member mask ",
                  hex(warp.get(stuck.members, lane)), " reaches this instruction with that mask"});
    }
    if (barrier == nullptr && warp.alive != 0) barrier = &code[warp.pc[*Lanes{warp.alive}]];
  }
  if (barrier == nullptr) return false;
  for (const Warp& warp : block.warps) check_arrival(warp, *barrier);
  if (barrier->run != nullptr) barrier->run(block.warps[0], *barrier, kAllLanes);
  for (Warp& warp : block.warps) {
    for (uint32_t& pc : warp.pc) ++pc;
    warp.at_barrier = 0;
  }
  block.machine.order.block_barrier();
  ++block.counters.barriers;
  return true;
}

Mask all_warps(const Block& block) { return kAllLanes >> (kLanes - block.warps.size()); }

std::unique_ptr<Block> create_block(Machine& machine, const Launch& launch, Counters& counters) {
  Random& random = machine.random;
  auto block = std::make_unique<Block>(Block{machine, launch, counters});
  block->shared.emplace_back("the unused shared addresses", 0, 0, random);
  block->shared.emplace_back("dynamic shared memory", kSharedStride, launch.dynamic_shared_bytes,
                             random);
  for (const Kernel::Storage& variable : launch.kernel->shared_variables) {
    block->shared.emplace_back("shared variable " + variable.name, variable.address, variable.bytes,
                               random);
  }
  for (uint32_t index = 0; index * kLanes < launch.block.volume(); ++index) {
    create_warp(*block, index);
  }
  return block;
}

void start_block(Block& block, uint64_t index) {
  block.position = block.launch.grid.position_of(index);
  block.machine.order.begin_block(index);
  for (Warp& warp : block.warps) start_warp(warp);
  block.ready = all_warps(block);
  block.machine.idle_polls = 0;
}

/// Runs the block until it gives way. False if it has ended instead.
bool take_turn(Block& block) {
  for (block.gives_way = false; !block.gives_way;) {
    Lanes chosen{block.ready};
    for (auto skip = block.machine.random.below(std::popcount(block.ready)); skip > 0; --skip) {
      ++chosen;
    }
    Warp& warp = block.warps[*chosen];
    WarpRunner(warp).run();
    if (warp.alive == (warp.at_barrier | warp.waiting)) block.ready &= ~bit(*chosen);
    if (block.ready != 0) continue;
    if (!release_barrier(block)) return false;
    block.ready = all_warps(block);
  }
  return true;
}

std::unique_ptr<Block> take_out(std::vector<std::unique_ptr<Block>>& blocks, size_t place) {
  std::swap(blocks[place], blocks.back());
  std::unique_ptr<Block> block = std::move(blocks.back());
  blocks.pop_back();
  return block;
}

/// The host's floating-point mode is the caller's business, and must not reach the device.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace

void Warp::fault(const Instruction& instruction, int lane, Result result, Message message) const {
  fail(result, {"PTX line ", instruction.line, ", block ", block->position.text(), ", thread ",
                block->launch.block.position_of(thread(lane)).text(), ": ", text(message)});
}

void run_launch(Machine& machine, const Launch& launch, Counters& counters) {
  const DefaultFloatMode mode;
  Random& random = machine.random;
  // Any stride that is coprime to the count visits every block once.
  const uint64_t count = launch.grid.volume();
  uint64_t stride = random.below(count);
  while (std::gcd(stride, count) != 1) stride = random.below(count);
  std::vector<std::unique_ptr<Block>> suspended, vacant;
  for (uint64_t started = 0, index = random.below(count); started < count || !suspended.empty();) {
    const bool has_room = started < count && suspended.size() < machine.resident_blocks;
    const uint64_t choice = suspended.empty() ? 0 : random.below(suspended.size() + has_room);
    std::unique_ptr<Block> block;
    if (choice < suspended.size()) {
      block = take_out(suspended, choice);
      machine.order.resume_block(std::move(block->order));
    } else {
      block = vacant.empty() ? create_block(machine, launch, counters) : take_out(vacant, 0);
      start_block(*block, index);
      index = (index + stride) % count;
      ++started;
    }
    const bool goes_on = take_turn(*block);
    if (goes_on) block->order = machine.order.suspend_block();
    (goes_on ? suspended : vacant).push_back(std::move(block));
  }
  ++counters.launches;
  counters.blocks += count;
}

}  // namespace cudasim
