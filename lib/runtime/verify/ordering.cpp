#include "runtime/verify/ordering.h"

#include <algorithm>
#include <map>
#include <set>

#include "bundle/step_queries.h"
#include "runtime/executor.h"

namespace detc {
namespace {

constexpr int64_t kNone = -1;

/// For each stream, its last launch that is known to have finished, or `kNone`.
using Clock = std::vector<int64_t>;

/// What has happened to a run of bytes.
struct History {
  int64_t writer = kNone;
  std::map<int, int64_t> readers;  ///< Each stream's last, since the write.
};

/// The histories of one block of memory, by the offset at which each starts.
class Block {
 public:
  /// Calls `visit` on the histories that make up the buffer. A write then replaces them with one.
  template <class Visit>
  void access(const Buffer& buffer, int64_t launch, int stream, bool writes, Visit visit) {
    const auto first = split(buffer.offset);
    const auto last = split(buffer.offset + buffer.bytes);
    for (auto run = first; run != last; ++run) {
      visit(run->second);
      run->second.readers[stream] = launch;
    }
    if (writes && first != last) {
      runs_.erase(std::next(first), last);
      first->second = {.writer = launch};
    }
  }

 private:
  using Runs = std::map<int64_t, History>;

  Runs::iterator split(int64_t offset) {
    return runs_.try_emplace(offset, std::prev(runs_.upper_bound(offset))->second).first;
  }

  Runs runs_{{0, {}}};
};

class RaceFinder {
 public:
  RaceFinder(const Variant& variant, const Plan& plan)
      : variant_(variant), plan_(plan), slots_(variant.inputs.size() + variant.outputs.size()) {
    for (size_t slot = 0; slot < variant.inputs.size(); ++slot) {
      input_slots_[variant.inputs[slot].name] = slot;
    }
  }

  std::vector<Race> run() {
    std::vector<Clock> streams(plan_.streams, Clock(plan_.streams, kNone));
    std::vector<Clock> finished;
    for_each_step<step::Stage>(steps_or_whole(plan_), [&](const step::Stage& stage) {
      for (int64_t index = stage.first; index < stage.last; ++index) {
        const Launch& launch = plan_.launches[index];
        Clock& clock = streams[launch.stream];
        for (int64_t wait : launch.waits) {
          std::ranges::transform(clock, finished[wait], clock.begin(), std::ranges::max);
        }
        clock[launch.stream] = index;
        finished.push_back(clock);
        check_launch(index, stage, clock);
      }
    });
    return std::move(races_);
  }

 private:
  Block& block_of(const Buffer& buffer) {
    if (buffer.space == Space::Arena) return arena_;
    if (buffer.space == Space::Checks) return checks_;
    if (buffer.space == Space::Output) {
      const auto& alias = variant_.outputs[buffer.index].alias;
      if (alias) return slots_[input_slots_.at(*alias)];
    }
    return slots_[runtime::slot_of(buffer, variant_)];
  }

  void check_launch(int64_t index, const step::Stage& stage, const Clock& clock) {
    const Launch& launch = plan_.launches[index];
    std::set<int64_t> reported;
    for (const Argument& argument : launch.arguments) {
      const Buffer& buffer = plan_.buffers[argument.buffer];
      if (buffer.space == Space::Constant) continue;
      const auto require_finished = [&](int64_t earlier, bool wrote) {
        if (earlier < stage.first || earlier <= clock[plan_.launches[earlier].stream]) return;
        if (!reported.insert(earlier).second) return;
        races_.push_back({earlier, index, argument.buffer, wrote, argument.writes});
      };
      const auto check_history = [&](const History& history) {
        require_finished(history.writer, true);
        if (!argument.writes) return;
        for (const auto& [stream, reader] : history.readers) require_finished(reader, false);
      };
      block_of(buffer).access(buffer, index, launch.stream, argument.writes, check_history);
    }
  }

  const Variant& variant_;
  const Plan& plan_;
  std::map<std::string, size_t> input_slots_;
  Block arena_;
  Block checks_;
  std::vector<Block> slots_;
  std::vector<Race> races_;
};

}  // namespace

std::vector<Race> find_races(const Variant& variant, const Plan& plan) {
  return RaceFinder(variant, plan).run();
}

}  // namespace detc
