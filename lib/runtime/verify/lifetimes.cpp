#include "runtime/verify/lifetimes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "bundle/step_queries.h"
#include "support/text.h"

namespace detc {
namespace {

std::string launch_path(int64_t index) { return cat("/launches/", index); }

std::string launch_text(const Plan& plan, int64_t index) {
  return cat("launch ", index, " (", quote(plan.launches[index].kernel), ')');
}

/// Finds the buffers that share bytes of the arena while they live. Time counts the launches and
/// the measures, in the listed order.
class Overlaps {
 public:
  Overlaps(const Plan& plan, std::vector<Finding>& findings)
      : plan_(plan), findings_(findings), lives_(plan.buffers.size()) {}

  void check(const Steps& steps) {
    walk(steps, kNoBody);
    std::vector<Event> events;
    for (int64_t buffer = 0; buffer < std::ssize(lives_); ++buffer) {
      const Life& life = lives_[buffer];
      if (!life.is_used || !takes_arena(buffer)) continue;
      events.push_back({widened(life.first, life).first, true, buffer});
      events.push_back({widened(life.last, life).end, false, buffer});
    }
    std::ranges::sort(events);
    for (const Event& event : events) event.starts ? start(event.buffer) : stop(event.buffer);
  }

 private:
  static constexpr int64_t kNoBody = -1;

  /// The times [first, end), and the innermost loop's body around them.
  struct Span {
    int64_t first = 0, end = 0;
    int64_t body = kNoBody;
  };
  struct Life {
    bool is_used = false;
    Span first, last;
  };
  struct Event {
    int64_t time;
    bool starts;
    int64_t buffer;
    auto operator<=>(const Event&) const = default;
  };

  bool takes_arena(int64_t buffer) const {
    return plan_.buffers[buffer].space == Space::Arena && plan_.buffers[buffer].bytes > 0;
  }

  void use(int64_t buffer, int64_t body) {
    Life& life = lives_[buffer];
    life.last = {now_, now_ + 1, body};
    if (!std::exchange(life.is_used, true)) life.first = life.last;
  }

  void walk(const Steps& steps, int64_t body) {
    for (const PlanStep& each : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&each.action)) {
        for (int64_t index = stage->first; index < stage->last; ++index, ++now_) {
          for (const Argument& argument : plan_.launches[index].arguments)
            use(argument.buffer, body);
        }
      } else if (const auto* measure = std::get_if<step::Measure>(&each.action)) {
        use(measure->buffer, body);
        ++now_;
      } else if (const auto* branch = std::get_if<step::If>(&each.action)) {
        walk(branch->then, body);
        walk(branch->otherwise, body);
      } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        walk(loop->head, body);
        const int64_t inner = std::ssize(bodies_);
        bodies_.push_back({now_, now_, body});
        walk(loop->body, inner);
        bodies_[inner].end = now_;
      }
    }
  }

  /// A use, or the outermost body around it that does not have all of the buffer's uses.
  Span widened(Span span, const Life& life) const {
    while (span.body != kNoBody && (life.first.first < bodies_[span.body].first ||
                                    bodies_[span.body].end < life.last.end)) {
      span = bodies_[span.body];
    }
    return span;
  }

  void start(int64_t buffer) {
    const Buffer& own = plan_.buffers[buffer];
    if (const auto after = living_.lower_bound(own.offset + own.bytes); after != living_.begin()) {
      const auto& [offset, other] = *std::prev(after);
      if (offset + plan_.buffers[other].bytes > own.offset) {
        findings_.push_back({cat("/buffers/", buffer),
                             cat("buffers ", other, " and ", buffer,
                                 " share bytes of the arena, and live at the same time")});
        return;
      }
    }
    living_[own.offset] = buffer;
  }

  void stop(int64_t buffer) {
    const auto entry = living_.find(plan_.buffers[buffer].offset);
    if (entry != living_.end() && entry->second == buffer) living_.erase(entry);
  }

  const Plan& plan_;
  std::vector<Finding>& findings_;
  std::vector<Life> lives_;
  std::vector<Span> bodies_;
  int64_t now_ = 0;
  /// By their offsets. They do not overlap, since one that is reported is left out.
  std::map<int64_t, int64_t> living_;
};

/// Finds the reads of what has not been written.
///
/// A manifest does not say how much of a buffer a launch touches, so one that may rightly be read
/// before all of it is written is taken on trust: a stack of rows, or a value that may be empty.
/// Likewise what a loop writes counts as written after it, even if it made no turn.
class UnwrittenReads {
 public:
  UnwrittenReads(const Variant& variant, const Plan& plan, std::vector<Finding>& findings)
      : variant_(variant), plan_(plan), findings_(findings) {}

  void check(const Steps& steps) {
    walk(steps);
    for (int64_t index = 0; index < std::ssize(variant_.outputs); ++index) {
      const OutputSpec& output = variant_.outputs[index];
      if (output.type.bytes() == 0) continue;
      std::vector<std::string> dims;
      for (const Formula& size : output.sizes) {
        std::ranges::move(size.names(), std::back_inserter(dims));
      }
      if (const auto problem = why_unwritten({Space::Output, index}, dims)) {
        findings_.push_back({"", cat("a run returns the output ", quote(output.name), *problem)});
      }
    }
  }

 private:
  /// An output by its index, or a buffer of the arena.
  using Place = std::pair<Space, int64_t>;
  /// For each place that has been written, null, or an `if` of which only one branch wrote it.
  using Written = std::map<Place, const step::If*>;

  /// Nothing for memory that has its contents before a run.
  std::optional<Place> place_of(int64_t index) const {
    const Buffer& buffer = plan_.buffers[index];
    if (buffer.bytes == 0) return std::nullopt;
    if (buffer.space == Space::Output) return Place{buffer.space, buffer.index};
    return buffer.space == Space::Arena ? std::optional(Place{buffer.space, index}) : std::nullopt;
  }

  /// `dims` are the sizes that the reader is given. With those of a condition it can tell whether a
  /// branch has left a row.
  std::optional<std::string> why_unwritten(const Place& place,
                                           const std::vector<std::string>& dims) const {
    const step::If* gap = nullptr;
    for (const Written& scope : scopes_) {
      const auto entry = scope.find(place);
      if (entry == scope.end()) continue;
      gap = entry->second;
      if (gap == nullptr) return std::nullopt;
      const std::vector<std::string> deciding = gap->condition.names();
      if (std::ranges::find_first_of(dims, deciding) != dims.end()) return std::nullopt;
    }
    if (gap == nullptr) return ", which nothing has written";
    return cat(", which only one branch of ", quote(gap->node), " writes");
  }

  void check_read(int64_t buffer, const std::vector<std::string>& dims, const std::string& path,
                  const std::string& reader) {
    const std::optional<Place> place = place_of(buffer);
    const auto problem = place ? why_unwritten(*place, dims) : std::nullopt;
    if (!problem) return;
    findings_.push_back(
        {path, cat(reader, " reads buffer ", buffer, " (", place->first, ')', *problem)});
    write(buffer);
  }

  void walk(const Steps& steps) {
    for (const PlanStep& each : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&each.action)) {
        for (int64_t index = stage->first; index < stage->last; ++index) walk_launch(index);
      } else if (const auto* measure = std::get_if<step::Measure>(&each.action)) {
        check_read(measure->buffer, {}, "/steps", cat("the measure of ", quote(measure->dim)));
      } else if (const auto* branch = std::get_if<step::If>(&each.action)) {
        const Written then = written_by(branch->then), otherwise = written_by(branch->otherwise);
        keep(then, otherwise, std::ranges::any_of(branch->otherwise, sets_zero) ? nullptr : branch);
        keep(otherwise, then, std::ranges::any_of(branch->then, sets_zero) ? nullptr : branch);
      } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        walk(loop->head);
        trust_partial_buffers(*loop, &each != steps.data() && sets_zero(*(&each - 1)));
        walk(loop->body);
      }
    }
  }

  /// Of what the body both reads and writes, what only launches that are given the turn read may be
  /// a stack. If a size starts at 0, any of it may be a state that starts empty.
  void trust_partial_buffers(const step::Loop& loop, bool starts_at_zero) {
    std::set<int64_t> written, read, read_whole;
    for_each_step<step::Stage>(loop.body, [&](const step::Stage& stage) {
      for (int64_t index = stage.first; index < stage.last; ++index) {
        const Launch& launch = plan_.launches[index];
        const bool has_turn = std::ranges::count(dims_of(launch), loop.turn) > 0;
        for (const auto& [buffer, writes] : launch.arguments) {
          (writes ? written : read).insert(buffer);
          if (!writes && !has_turn) read_whole.insert(buffer);
        }
      }
    });
    for (const int64_t buffer : written) {
      if (read.contains(buffer) && (starts_at_zero || !read_whole.contains(buffer))) write(buffer);
    }
  }

  static std::vector<std::string> dims_of(const Launch& launch) {
    std::vector<std::string> dims = launch.sizes;
    if (launch.task_formula)
      std::ranges::move(launch.task_formula->names(), std::back_inserter(dims));
    return dims;
  }

  void write(int64_t buffer) {
    if (const std::optional<Place> place = place_of(buffer)) scopes_.back()[*place] = nullptr;
  }

  void walk_launch(int64_t index) {
    const Launch& launch = plan_.launches[index];
    const std::vector<std::string> dims = dims_of(launch);
    for (const auto& [buffer, writes] : launch.arguments) {
      if (!writes) check_read(buffer, dims, launch_path(index), launch_text(plan_, index));
    }
    for (const auto& [buffer, writes] : launch.arguments) {
      if (writes) write(buffer);
    }
  }

  Written written_by(const Steps& branch) {
    scopes_.emplace_back();
    walk(branch);
    Written written = std::move(scopes_.back());
    scopes_.pop_back();
    return written;
  }

  /// Whether it sets a size to 0. An empty value takes no launch to write.
  static bool sets_zero(const PlanStep& each) {
    const auto* set = std::get_if<step::Set>(&each.action);
    return set != nullptr &&
           std::ranges::any_of(set->sizes, [](const auto& size) { return size.second == 0; });
  }

  /// Takes over what one branch wrote. `lacking` marks what the other did not.
  void keep(const Written& own, const Written& other, const step::If* lacking) {
    for (auto [place, gap] : own) {
      const auto twin = other.find(place);
      if (gap == nullptr) gap = twin == other.end() ? lacking : twin->second;
      const step::If*& known = scopes_.back().try_emplace(place, gap).first->second;
      if (known != nullptr) known = gap;
    }
  }

  const Variant& variant_;
  const Plan& plan_;
  std::vector<Finding>& findings_;
  /// The top level, and then each branch around the present step.
  std::vector<Written> scopes_{1};
};

/// Finds the reads of an input whose alias has been written. Within a stage that is no fault, since
/// launches may update a buffer piece by piece.
class LostInputs {
 public:
  LostInputs(const Variant& variant, const Plan& plan, std::vector<Finding>& findings)
      : variant_(variant), plan_(plan), findings_(findings) {}

  void walk(const Steps& steps) {
    for (const PlanStep& each : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&each.action)) {
        for (int64_t index = stage->first; index < stage->last; ++index) check_reads(index);
        note_writes(*stage);
      } else if (const auto* branch = std::get_if<step::If>(&each.action)) {
        const size_t before = history_.size();
        walk(branch->then);
        const std::vector<std::string_view> by_then(history_.begin() + ptrdiff_t(before),
                                                    history_.end());
        for (const std::string_view input : by_then) lost_.erase(input);
        history_.resize(before);
        walk(branch->otherwise);
        for (const std::string_view input : by_then) lose(input);
      } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        walk(loop->head);
        for_each_step<step::Stage>(loop->body, [&](const step::Stage& s) { note_writes(s); });
        walk(loop->body);
      }
    }
  }

 private:
  void lose(std::string_view input) {
    if (lost_.insert(input).second) history_.push_back(input);
  }

  void note_writes(const step::Stage& stage) {
    for (int64_t index = stage.first; index < stage.last; ++index) {
      if (plan_.launches[index].alias_copy) continue;
      for (const Argument& argument : plan_.launches[index].arguments) {
        const Buffer& buffer = plan_.buffers[argument.buffer];
        if (!argument.writes || buffer.space != Space::Output) continue;
        if (const auto& alias = variant_.outputs[buffer.index].alias) lose(*alias);
      }
    }
  }

  void check_reads(int64_t index) {
    for (const Argument& argument : plan_.launches[index].arguments) {
      const Buffer& buffer = plan_.buffers[argument.buffer];
      if (buffer.space != Space::Input) continue;
      const std::string& input = variant_.inputs[buffer.index].name;
      if (!lost_.contains(input)) continue;
      findings_.push_back(
          {launch_path(index), cat(launch_text(plan_, index), " reads the input ", quote(input),
                                   " after a write to the output that may share its buffer")});
      return;
    }
  }

  const Variant& variant_;
  const Plan& plan_;
  std::vector<Finding>& findings_;
  /// The inputs that some path to the present step overwrites, and the same in order.
  std::set<std::string_view> lost_;
  std::vector<std::string_view> history_;
};

}  // namespace

std::vector<Finding> check_lifetimes(const Variant& variant, const Plan& plan) {
  const Steps steps = steps_or_whole(plan);
  std::vector<Finding> findings;
  Overlaps(plan, findings).check(steps);
  UnwrittenReads(variant, plan, findings).check(steps);
  LostInputs(variant, plan, findings).walk(steps);
  return findings;
}

}  // namespace detc
