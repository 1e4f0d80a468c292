#include "golden/weights.h"

#include <algorithm>
#include <set>

namespace detc::golden {
namespace {

std::set<std::string> hashes_of(const GoldenWeights& weights) {
  std::set<std::string> hashes;
  for (const auto& [name, digest] : weights) hashes.insert(digest.sha256);
  return hashes;
}

bool is_one_number(const WeightDigest& digest) {
  return digest.type.ends_with("[]") || digest.type.ends_with("[1]");
}

}  // namespace

std::vector<std::string> changed_weights(const GoldenWeights& now, const GoldenWeights& recorded) {
  const std::set<std::string> hashes_now = hashes_of(now);
  const std::set<std::string> hashes_then = hashes_of(recorded);
  const bool any_gone = std::ranges::any_of(recorded, [&](const auto& weight) {
    return !now.contains(weight.first) && !hashes_now.contains(weight.second.sha256);
  });
  std::vector<std::string> changed;
  for (const auto& [name, digest] : now) {
    const auto then = recorded.find(name);
    if (then != recorded.end()
            ? then->second.sha256 != digest.sha256
            : any_gone && !hashes_then.contains(digest.sha256) && !is_one_number(digest)) {
      changed.push_back(name);
    }
  }
  return changed;
}

}  // namespace detc::golden
