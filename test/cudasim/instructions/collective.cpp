#include "instructions/lanewise.h"

// Instructions that threads execute together. The scheduler gathers the threads, so `lanes` here
// are exactly the members that have not exited.
namespace cudasim {
namespace {

void takes_members(Decoder& d, Handler run, Flow flow = Flow::Collective) {
  d.required_choice({"sync"});
  d.instruction.members = d.source(d.take_operand(), kU32);
  d.instruction.flow = flow;
  d.instruction.run = run;
}

void broadcast(Warp& warp, Slot slot, Mask lanes, uint64_t value) {
  for (const int lane : Lanes{lanes}) warp.set(slot, lane, value);
}

enum Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

void shuffle(Warp& warp, const Instruction& i, Mask lanes) {
  const uint32_t* values = warp.lanes<uint32_t>(i.operands[2]);
  const uint32_t* distances = warp.lanes<uint32_t>(i.operands[3]);
  const uint32_t* controls = warp.lanes<uint32_t>(i.operands[4]);
  uint32_t results[kLanes], in_range[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int b = distances[lane] & 31, segment = controls[lane] >> 8 & 31;
    const int bound = (lane & segment) | (controls[lane] & 31 & ~segment);
    const int candidates[] = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
    const int wanted = candidates[i.mode];
    in_range[lane] = (i.mode == kUp ? wanted >= bound : wanted <= bound) ? 1 : 0;
    const int from = in_range[lane] != 0 ? wanted : lane;
    results[lane] = (lanes & bit(from)) != 0 ? values[from] : static_cast<uint32_t>(kUnspecified);
  }
  store_lanes(warp.lanes<uint32_t>(i.operands[0]), results, lanes);
  store_lanes(warp.lanes<uint32_t>(i.operands[1]), in_range, lanes);
}

void decode_shuffle(Decoder& d) {
  d.instruction.mode = d.required_choice({"up", "down", "bfly", "idx"});
  d.required_choice({"b32"});
  d.writes_with_predicate(kU32);
  for (int n = 0; n < 3; ++n) d.reads(kU32);
  takes_members(d, shuffle);
}

void vote(Warp& warp, const Instruction& i, Mask lanes) {
  const Mask yes = warp.where(i.operands[1]) & lanes;
  const Mask answers[] = {yes == lanes, yes != 0, yes == lanes || yes == 0, yes};
  broadcast(warp, i.operands[0], lanes, answers[i.mode]);
}

void decode_vote(Decoder& d) {
  d.instruction.mode = d.required_choice({"all", "any", "uni", "ballot"});
  d.writes(d.take_type());
  d.reads(kPredicate);
  takes_members(d, vote);
}

void match(Warp& warp, const Instruction& i, Mask lanes) {
  Mask peers[kLanes] = {};
  for (const int lane : Lanes{lanes}) {
    for (const int other : Lanes{lanes}) {
      if (warp.get(i.operands[2], lane) == warp.get(i.operands[2], other))
        peers[lane] |= bit(other);
    }
  }
  for (const int lane : Lanes{lanes}) {
    const bool all = peers[lane] == lanes;
    warp.set(i.operands[0], lane, i.mode == 0 || all ? peers[lane] : 0);
    warp.set(i.operands[1], lane, all ? 1 : 0);
  }
}

void decode_match(Decoder& d) {
  d.instruction.mode = d.required_choice({"any", "all"});
  d.writes_with_predicate(kU32);
  d.reads(d.take_type());
  takes_members(d, match);
}

void reduce(Warp& warp, const Instruction& i, Mask lanes) {
  const auto value = [&](int lane) {
    return static_cast<int64_t>(extend(warp.get(i.operands[1], lane), i.type));
  };
  int64_t total = value(*Lanes{lanes});
  for (const int lane : Lanes{lanes & (lanes - 1)}) {
    const int64_t x = value(lane);
    const int64_t results[] = {total + x, std::min(total, x), std::max(total, x),
                               total & x, total | x,          total ^ x};
    total = results[i.mode];
  }
  broadcast(warp, i.operands[0], lanes, total);
}

void decode_reduce(Decoder& d) {
  d.require_target(80);
  d.instruction.mode = d.required_choice({"add", "min", "max", "and", "or", "xor"});
  d.instruction.type = d.take_type();
  if (d.instruction.type.is_float()) d.reject({"takes integers"});
  d.writes(kU32);
  d.reads(kU32);
  takes_members(d, reduce);
}

void decode_active_mask(Decoder& d) {
  d.required_choice({"b32"});
  d.writes(kU32);
  d.instruction.run = [](Warp& warp, const Instruction& i, Mask lanes) {
    broadcast(warp, i.operands[0], lanes, lanes);
  };
}

/// Runs once for the block, when all its threads have arrived.
template <int Operation>
void reduce_at_barrier(Warp& any, const Instruction&, Mask) {
  Block& block = *any.block;
  const auto& code = block.launch.kernel->code;
  uint64_t yes = 0, all = 0;
  for (const Warp& warp : block.warps) {
    all += std::popcount(warp.alive);
    for (const int lane : Lanes{warp.alive}) {
      yes += warp.get(code[warp.pc[lane]].operands[1], lane) & 1;
    }
  }
  const uint64_t answers[] = {yes, yes == all, yes != 0};
  for (const Warp& warp : block.warps) {
    for (const int lane : Lanes{warp.alive}) {
      warp.set(code[warp.pc[lane]].operands[0], lane, answers[Operation]);
    }
  }
}

void order_lanes(Warp& warp, const Instruction&, Mask lanes) {
  warp.block->machine.order.warp_barrier(warp.index, lanes == warp.present ? kAllLanes : lanes);
}

void decode_barrier(Decoder& d) {
  if (d.has("warp")) return takes_members(d, order_lanes, Flow::WarpBarrier);
  Instruction& i = d.instruction;
  d.has("cta");
  i.flow = Flow::Barrier;
  i.aligned = d.has("aligned") || d.opcode() == "bar";
  const bool reduces = d.required_choice({"sync", "red"}) == 1;
  if (reduces) {
    constexpr Handler kReductions[] = {reduce_at_barrier<0>, reduce_at_barrier<1>,
                                       reduce_at_barrier<2>};
    i.run = kReductions[d.required_choice({"popc", "and", "or"})];
    d.writes(d.take_type());
  }
  const uint64_t number = d.take_integer();
  if (number > 15) d.reject({"barriers are numbered from 0 to 15"});
  i.mode = number;
  if (reduces) d.reads(kPredicate);
  if (d.has_operand()) d.reject({"a barrier with a thread count is not supported"});
}

void decode_trap(Decoder& d) {
  d.instruction.run = [](Warp& warp, const Instruction& i, Mask lanes) {
    warp.fault(i, *Lanes{lanes}, Result::LaunchFailed, {"trap"});
  };
}

void decode_sleep(Decoder& d) {
  d.reads(d.take_type());
  d.instruction.flow = Flow::Yield;
  d.instruction.run = [](Warp&, const Instruction&, Mask) {};
}

constexpr Opcode kOpcodes[] = {
    {"shfl", decode_shuffle},    {"vote", decode_vote},   {"match", decode_match},
    {"redux", decode_reduce},    {"bar", decode_barrier}, {"activemask", decode_active_mask},
    {"barrier", decode_barrier}, {"trap", decode_trap},   {"nanosleep", decode_sleep}};

}  // namespace

std::span<const Opcode> collective_opcodes() { return kOpcodes; }

}  // namespace cudasim
