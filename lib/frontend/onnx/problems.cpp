#include "frontend/onnx/problems.h"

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

}  // namespace

void Problems::add(const Culprit& culprit, std::string_view cause) {
  const std::string key =
      cat(culprit.noun, '\n', culprit.op, '\n',
          without_names(std::string(cause.substr(0, cause.find('\n'))), culprit.inputs));
  const auto [place, is_new] = places_.emplace(key, groups_.size());
  if (is_new) groups_.push_back({culprit.noun, culprit.op, std::string(cause)});
  Group& group = groups_[place->second];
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
    for (char c : group.cause) message += c == '\n' ? "\n  " : cat(c);
  }
  return messages;
}

}  // namespace detc::onnx
