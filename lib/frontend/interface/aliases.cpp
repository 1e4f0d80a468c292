#include "frontend/interface/aliases.h"

#include <algorithm>

#include "support/constant_inputs.h"
#include "support/error.h"

namespace detc {
namespace {

std::string with_stars_filled(std::string_view pattern,
                              const std::vector<std::string_view>& texts) {
  std::string name;
  auto text = texts.begin();
  for (const char letter : pattern) name += letter == '*' ? cat(*text++) : cat(letter);
  return name;
}

/// Rules that have no `*`s to fill.
std::vector<AliasRule> spelled_out(const AliasRule& rule, const std::set<std::string>& outputs) {
  if (outputs.contains(rule.output)) return {rule};
  if (std::ranges::count(rule.output, '*') != std::ranges::count(rule.input, '*')) {
    fail("--alias: ", quote(rule.output), " and ", quote(rule.input), " need as many * each");
  }
  std::vector<AliasRule> pairs;
  for (const std::string& output : outputs) {
    if (const auto texts = match_stars(rule.output, output)) {
      pairs.push_back({output, with_stars_filled(rule.input, *texts)});
    }
  }
  if (pairs.empty()) {
    fail("--alias: no output matches ", quote(rule.output),
         nearest_or_all(rule.output, outputs, "outputs"));
  }
  return pairs;
}

}  // namespace

std::optional<std::vector<std::string_view>> match_stars(std::string_view pattern,
                                                         std::string_view name) {
  std::vector<std::string_view> texts;
  size_t star = pattern.find('*');
  if (star == pattern.npos) return pattern == name ? std::optional(texts) : std::nullopt;
  if (!name.starts_with(pattern.substr(0, star))) return std::nullopt;
  name.remove_prefix(star);
  while (star != pattern.npos) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view piece = pattern.substr(0, star);
    const size_t place = star != pattern.npos ? name.find(piece) : name.rfind(piece);
    if (place == name.npos) return std::nullopt;
    texts.push_back(name.substr(0, place));
    name.remove_prefix(place + piece.size());
  }
  return name.empty() ? std::optional(texts) : std::nullopt;
}

std::map<std::string, std::string> match_aliases(const std::vector<AliasRule>& rules,
                                                 const InterfaceNames& names,
                                                 const std::vector<std::string>& constant_inputs) {
  std::map<std::string, std::string> aliases;
  for (const AliasRule& rule : rules) {
    for (const auto& [output, input] : spelled_out(rule, names.outputs)) {
      if (!names.inputs.contains(input)) {
        refuse_constant_input(input, constant_inputs);
        fail("--alias: there is no input ", quote(input), " for the output ", quote(output),
             nearest_or_all(input, names.inputs, "inputs"));
      }
      const std::string& first = aliases.emplace(output, input).first->second;
      if (first != input) {
        fail("--alias gives ", quote(output), " two inputs: ", quote(first), " and ", quote(input));
      }
    }
  }
  return aliases;
}

}  // namespace detc
