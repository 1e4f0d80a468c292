#include "runtime/cpu/quota.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <vector>

#include "support/error.h"
#include "support/files.h"

namespace detc::cpu {
namespace {

namespace fs = std::filesystem;

constexpr int kNoLimit = INT_MAX;

std::string text_or_nothing(const fs::path& path) {
  try {
    return access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
  } catch (const Error&) {
    return "";
  }
}

/// The last of `most` fields holds the rest of the text.
std::vector<std::string_view> fields_of(std::string_view text, char separator,
                                        size_t most = SIZE_MAX) {
  std::vector<std::string_view> fields;
  for (size_t end = 0; fields.size() + 1 < most && (end = text.find(separator)) < text.size();) {
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

bool names_cpu(std::string_view list) {
  return std::ranges::count(fields_of(list, ','), "cpu") > 0;
}

/// 0 if there is none.
int64_t leading_number(std::string_view text, int base = 10) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

/// The mount table writes a space as \040, and so on.
fs::path unescaped(std::string_view text) {
  std::string path;
  for (size_t i = 0; i < text.size(); i += text[i] == '\\' ? 4 : 1) {
    path += text[i] == '\\' ? static_cast<char>(leading_number(text.substr(i + 1, 3), 8)) : text[i];
  }
  return path;
}

int limit_of(const fs::path& group, bool version2) {
  const std::string text = version2 ? text_or_nothing(group / "cpu.max")
                                    : cat(text_or_nothing(group / "cpu.cfs_quota_us"), ' ',
                                          text_or_nothing(group / "cpu.cfs_period_us"));
  const std::vector<std::string_view> fields = fields_of(text, ' ');
  const int64_t quota = leading_number(fields.front());
  const int64_t period = leading_number(fields.back());
  if (fields.size() != 2 || quota <= 0 || period <= 0) return kNoLimit;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kNoLimit));
}

/// This process's group, from lines of "id:controllers:path". Empty if it has none.
fs::path own_group(std::string_view groups, bool version2) {
  for (const std::string_view line : fields_of(groups, '\n')) {
    const std::vector<std::string_view> fields = fields_of(line, ':', 3);
    if (fields.size() == 3 && (version2 ? fields[1].empty() : names_cpu(fields[1]))) {
      return fields[2];
    }
  }
  return {};
}

/// `mount` is "id parent device top place options... - type source options", where `top` is the
/// group that appears at `place`. In a container that is often not the root of the hierarchy.
int limit_under(std::string_view mount, std::string_view groups, const fs::path& root) {
  const std::vector<std::string_view> fields = fields_of(mount, ' ');
  if (fields.size() < 10) return kNoLimit;
  const std::string_view type = fields[fields.size() - 3];
  const bool version2 = type == "cgroup2";
  if (!version2 && (type != "cgroup" || !names_cpu(fields.back()))) return kNoLimit;
  const fs::path below = own_group(groups, version2).lexically_relative(unescaped(fields[3]));
  if (below.empty() || *below.begin() == "..") return kNoLimit;
  fs::path group = root / unescaped(fields[4]).relative_path();
  int limit = limit_of(group, version2);
  for (const fs::path& name : below) limit = std::min(limit, limit_of(group /= name, version2));
  return limit;
}

}  // namespace

std::optional<int> cpu_quota(const fs::path& root) {
  const std::string groups = text_or_nothing(root / "proc/self/cgroup");
  const std::string mounts = text_or_nothing(root / "proc/self/mountinfo");
  int limit = kNoLimit;
  for (const std::string_view mount : fields_of(mounts, '\n')) {
    limit = std::min(limit, limit_under(mount, groups, root));
  }
  return limit == kNoLimit ? std::nullopt : std::optional(limit);
}

}  // namespace detc::cpu
