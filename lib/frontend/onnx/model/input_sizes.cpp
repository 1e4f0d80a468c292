#include "frontend/onnx/model/input_sizes.h"

#include <set>

#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/suggest.h"

namespace detc::onnx {
namespace {

/// For each name, the first axis that has it.
using Uses = std::map<std::string, std::string>;

Uses uses_of_dims(const std::vector<Port>& inputs) {
  Uses uses;
  for (const Port& input : inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&(*input.shape)[axis])) {
        uses.emplace(*name, cat("axis ", axis, " of ", quote(input.name)));
      }
    }
  }
  return uses;
}

}  // namespace

void check_dims(const DimChoices& given, const std::set<std::string>& known) {
  std::set<std::string> usable = known;
  for (const std::string& name : known) {
    for (const std::string& part : names_in(name)) usable.insert(part);
  }
  const auto check_name = [&](const std::string& name) {
    if (usable.contains(name)) return;
    const std::string nearest = suggest(name, {known.begin(), known.end()});
    fail("--dim sets ", quote(name), ", and the model's inputs have no such dimension",
         nearest.empty() && !known.empty() ? cat("; they have ", join(known)) : nearest);
  };
  for (const auto& [name, size] : given.fixed) {
    if (size < 0 || size > kMaxElements) {
      fail("the dimension ", quote(name), " is ", size, ", and must be from 0 to 2^40");
    }
    check_name(name);
  }
  for (const auto& [name, range] : given.ranges) check_name(name);
}

void check_resolved(const std::vector<Port>& inputs, const SettledDims& dims) {
  std::string missing;
  for (const auto& [name, place] : uses_of_dims(inputs)) {
    if (!dims.size_of(name)) missing += cat("\n  ", quote(name), ", on ", place);
  }
  if (missing.empty()) return;
  fail(
      "these dimensions have no value:", missing,
      hint("set each with --dim NAME=N or NAME=LOW..HIGH; a formula follows from the names in it"));
}

}  // namespace detc::onnx
