#include "golden/loop_taps.h"

#include <algorithm>

#include "support/sha256.h"

namespace detc::golden {
namespace {

/// A change nearly always shows in the first turns, and each hash is a line of the golden file.
constexpr int64_t kHashedTurns = 4;
constexpr size_t kHashDigits = 8;

int64_t turns_of(const Tensor& rows) { return rows.type().shape[0]; }

std::span<const std::byte> row_of(const Tensor& rows, int64_t turn) {
  const int64_t bytes = rows.type().bytes() / turns_of(rows);
  return rows.bytes().subspan(turn * bytes, bytes);
}

}  // namespace

void LoopTaps::add_loops(const Steps& steps, int64_t branches) {
  for (const PlanStep& each : steps) {
    if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
      axes_[loop->node] = branches;
    } else if (const auto* choice = std::get_if<step::If>(&each.action)) {
      add_loops(choice->then, branches + 1);
      add_loops(choice->otherwise, branches + 1);
    }
  }
}

std::string LoopTaps::loop_of(const std::string& tap) const {
  for (size_t end = tap.find('/'); end != tap.npos; end = tap.find('/', end + 1)) {
    if (!axes_.contains(std::string_view(tap).substr(0, end))) continue;
    // A `while` computes its condition once before it starts.
    return tap.substr(end).starts_with("/before/") ? "" : tap.substr(0, end);
  }
  return {};
}

Tensor LoopTaps::by_turn(const std::string& tap, const Tensor& tensor) const {
  const std::span<const int64_t> shape = tensor.type().shape;
  const size_t leading = std::min<size_t>(axes_.at(loop_of(tap)) + 1, shape.size());
  return tensor.reshaped({product(shape.first(leading)), product(shape.subspan(leading))});
}

std::vector<std::string> LoopTaps::turn_hashes(const std::string& tap, const Tensor& tensor) const {
  std::vector<std::string> hashes;
  if (loop_of(tap).empty()) return hashes;
  const Tensor rows = by_turn(tap, tensor);
  for (int64_t turn = 0; turn < std::min(turns_of(rows), kHashedTurns); ++turn) {
    hashes.push_back(sha256_hex(row_of(rows, turn)).substr(0, kHashDigits));
  }
  return hashes;
}

std::optional<int64_t> LoopTaps::first_turn(const std::string& tap, const Tensor& now,
                                            const Tensor& then) const {
  const Tensor ours = by_turn(tap, now);
  const Tensor theirs = by_turn(tap, then);
  const int64_t common = std::min(turns_of(ours), turns_of(theirs));
  for (int64_t turn = 0; turn < common; ++turn) {
    if (!std::ranges::equal(row_of(ours, turn), row_of(theirs, turn))) return turn;
  }
  return turns_of(ours) != turns_of(theirs) ? std::optional(common) : std::nullopt;
}

std::optional<int64_t> LoopTaps::first_turn(const std::string& tap, const Tensor& now,
                                            const std::vector<std::string>& then) const {
  const std::vector<std::string> hashes = turn_hashes(tap, now);
  if (hashes == then) return std::nullopt;
  return std::ranges::mismatch(hashes, then).in1 - hashes.begin();
}

}  // namespace detc::golden
