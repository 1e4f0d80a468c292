#include "frontend/onnx/problems.h"

#include <algorithm>
#include <cctype>

#include "frontend/onnx/draft/draft.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

constexpr size_t kMostNamed = 3;

std::string without_names(std::string text, std::span<const std::string> names) {
  for (const std::string& name : names) {
    const std::string quoted = quote(shortened(name));
    const size_t place = text.find(quoted);
    if (place != std::string::npos) text.replace(place, quoted.size(), "_");
  }
  return text;
}

/// Digits that are quoted, or are part of a word such as "int4", stay.
std::string without_numbers(std::string_view text) {
  std::string kept;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool in_word =
        !kept.empty() && std::isalnum(static_cast<unsigned char>(kept.back())) != 0;
    if (quoted || in_word || std::isdigit(static_cast<unsigned char>(text[i])) == 0) {
      kept += text[i];
      if (text[i] == '"') quoted = !quoted;
      if (quoted && text[i] == '\\') kept += text.substr(++i, 1);
      continue;
    }
    if (kept.ends_with('-')) kept.pop_back();
    if (!kept.ends_with('#')) kept += '#';
  }
  return kept;
}

}  // namespace

void Problems::add(const Culprit& culprit, std::string_view cause) {
  const std::string gist =
      without_names(std::string(cause.substr(0, cause.find('\n'))), culprit.inputs);
  const std::string key = cat(culprit.noun, '\n', culprit.op, '\n', without_numbers(gist));
  const auto [place, is_new] = places_.emplace(key, groups_.size());
  if (is_new) groups_.push_back({culprit.noun, culprit.op, std::string(cause), gist});
  Group& group = groups_[place->second];
  group.numbers_vary = group.numbers_vary || gist != group.gist;
  if (group.count++ < kMostNamed) group.first_names.push_back(quote(culprit.name));
}

std::vector<std::string> Problems::messages() const {
  std::vector<std::string> messages;
  messages.reserve(groups_.size());
  for (const Group& group : groups_) {
    const bool nodes = group.noun == "node";
    const std::string op = nodes ? cat(" (", group.op, ')') : "";
    const std::string names = join(group.first_names);
    std::string& message = messages.emplace_back(
        group.count == 1 ? cat(nodes ? "" : cat("the ", group.noun, ' '), names, op, ": ")
                         : cat(group.count, ' ', group.noun, 's', op,
                               group.count > kMostNamed ? ", such as " : ", ", names, ": "));
    std::string cause = group.cause;
    if (group.numbers_vary) {
      cause.insert(std::min(cause.find('\n'), cause.size()),
                   " (the numbers are those of the first)");
    }
    for (char c : cause) message += c == '\n' ? "\n  " : cat(c);
  }
  return messages;
}

}  // namespace detc::onnx
