#include "frontend/onnx/translation.h"

#include <algorithm>
#include <cmath>

#include "frontend/json/edits.h"
#include "frontend/onnx/scope.h"
#include "frontend/onnx/walker.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

Json number(int64_t value) { return {static_cast<long double>(value)}; }

std::string provenance(const DimValues& dims) {
  std::vector<std::string> sizes;
  for (const auto& [name, size] : dims) sizes.push_back(cat(name, '=', size));
  return as_utf8(cat("Imported from ONNX", dims.empty() ? "" : " with ", join(sizes)));
}

Json dims_json(const DimRanges& ranges, const DimValues& defaults) {
  Json::Object dims;
  for (const auto& [name, range] : ranges) {
    Json::Object entry;
    if (defaults.contains(name)) entry.push_back({"default", number(defaults.at(name))});
    if (range.low > 0) entry.push_back({"min", number(range.low)});
    if (range.high < kMaxElements) entry.push_back({"max", number(range.high)});
    const bool is_plain = entry.size() == 1 && defaults.contains(name);
    dims.push_back({name, is_plain ? entry[0].value : Json{entry}});
  }
  return {std::move(dims)};
}

Json::Object header_of(const AdaptedModel& adapted, const Translation& translation,
                       const DimValues& defaults) {
  const auto& [fixed, ranges] = translation.dims;
  Json::Object header = {{"name", {as_utf8(adapted.model.name)}}, {"doc", {provenance(fixed)}}};
  if (!ranges.empty()) header.push_back({"dims", dims_json(ranges, defaults)});
  Json::List requirements;
  for (const Requirement& requirement : translation.requirements)
    requirements.push_back(requirement_json(requirement, requirement.holds.text()));
  std::ranges::copy(translation.document.guards, std::back_inserter(requirements));
  if (!requirements.empty()) header.push_back({"requires", {std::move(requirements)}});
  Json::List constants;
  for (const std::string& name : adapted.constant_inputs) {
    if (!name.empty()) constants.push_back({as_utf8(name)});
  }
  if (!constants.empty()) header.push_back({"constant_inputs", {std::move(constants)}});
  return header;
}

/// Only an unbounded range makes an op require this. The reader asks again, of the real ranges.
bool is_about_huge_sizes(const Requirement& requirement) {
  return std::ranges::any_of(requirement.holds.steps(), [](const Formula::Step& step) {
    return step.number >= int64_t{1} << 60;
  });
}

/// The graph names no dimensions but the ranges, so the ends of `--range` must name no others.
InterfaceEdits edits_to_write(InterfaceEdits edits, const SettledDims& dims) {
  for (auto& [input, range] : edits.ranges) {
    for (RangeEnd* end : {&range.first, &range.second}) {
      const auto* text = std::get_if<std::string>(end);
      const std::optional<Size> size = text != nullptr ? dims.size_of(*text) : std::nullopt;
      if (!size) continue;
      *end = size->is_fixed() ? RangeEnd(static_cast<long double>(size->fixed()))
                              : RangeEnd(size_text(*size, dims.values.ranges));
    }
  }
  return edits;
}

/// What `--range` says, in whole numbers.
InputExtents input_extents(const InterfaceEdits& edits, const SettledDims& dims) {
  const auto whole = [&](const RangeEnd& end, bool is_high) -> std::optional<Size> {
    const auto* number = std::get_if<long double>(&end);
    if (number == nullptr) return dims.size_of(std::get<std::string>(end));
    if (!(std::abs(*number) <= kMaxElements)) return std::nullopt;
    return static_cast<int64_t>(is_high ? std::ceil(*number) : std::floor(*number));
  };
  InputExtents extents;
  for (const auto& [input, range] : edits.ranges)
    extents[input] = {whole(range.first, false), whole(range.second, true)};
  return extents;
}

/// The Loop, Scan or If that the value of an `--output` lies in, and the rest of the value's name.
std::pair<const Operation*, std::string_view> control_around(const Body& body,
                                                             std::string_view value) {
  for (const Operation& node : body.operations) {
    const std::string& type = std::get<1>(node.op);
    if (type != "Loop" && type != "Scan" && type != "If") continue;
    const std::string stem = cat(first_output(node), '/');
    if (value.starts_with(stem)) return {&node, value.substr(stem.size())};
  }
  return {};
}

/// `y/3/v` is a value only of an unrolled loop.
void unroll_cut_loops(const Body& body, const InterfaceEdits& edits, Unrolling& unrolling) {
  for (const std::string& value : edits.outputs) {
    const auto [node, rest] = control_around(body, value);
    const size_t digits = rest.find_first_not_of("0123456789");
    if (digits != rest.npos && digits > 0 && rest[digits] == '/') unrolling.choose(*node);
  }
}

bool has_value(const Json& graph, const std::string& value) {
  const auto is_it = [&](const Json& name) {
    return name.as<std::string>() != nullptr && *name.as<std::string>() == value;
  };
  for (const char* key : {"inputs", "constants", "nodes"}) {
    if (graph.find(key) == nullptr) continue;
    for (const Json& each : *graph.find(key)->as<Json::List>()) {
      const Json& name = *each.find("name");
      const auto* names = name.as<Json::List>();
      if (names != nullptr ? std::ranges::any_of(*names, is_it) : is_it(name)) return true;
    }
  }
  return false;
}

void check_cuts(const Body& body, const InterfaceEdits& edits, const Json& graph) {
  for (const std::string& value : edits.outputs) {
    const Operation* node = control_around(body, value).first;
    if (node == nullptr || graph.find("functions") == nullptr || has_value(graph, value)) continue;
    fail("--output cannot name ", quote(value), ", inside the ", std::get<1>(node->op), ' ',
         quote(first_output(*node)), hint("--tap shows the values in a loop or a branch"));
  }
}

Translation translate_once(const AdaptedModel& adapted, const InterfaceEdits& edits,
                           const Sizing& sizing, Precision precision,
                           const std::string& weights_file, Unrolling& unrolling) {
  const SettledDims settled = adapted.settle(edits, sizing.dims);
  Draft draft(precision, settled.values.ranges, sizing.likely, edits.bounds);
  Measures measures(draft, input_extents(edits, settled));
  Walked walked = walk(adapted.model, settled, draft, measures, unrolling);
  const Bounds bounds(draft, measures, std::move(walked.values));
  std::ranges::copy(bounds.warnings(), std::back_inserter(walked.warnings));
  Translation translation{make_document(draft, walked.outputs, weights_file),
                          std::move(walked.warnings), settled.values, settled.requirements};
  if (!sizing.leaves_bounds_open) bounds.check_complete(translation.document.root);
  std::ranges::move(std::move(draft).finish(), std::back_inserter(translation.requirements));
  std::erase_if(translation.requirements, is_about_huge_sizes);

  Json& root = translation.document.root;
  Json::Object members = header_of(adapted, translation, sizing.defaults);
  std::ranges::move(std::get<Json::Object>(root.content), std::back_inserter(members));
  root = {std::move(members)};
  write_edits(root, edits_to_write(edits, settled));
  return translation;
}

}  // namespace

Translation translate(const AdaptedModel& adapted, const InterfaceEdits& edits,
                      const Sizing& sizing, Precision precision, const std::string& weights_file) {
  Unrolling unrolling;
  unroll_cut_loops(adapted.model.body, edits, unrolling);
  std::optional<Translation> best;
  std::exception_ptr first_error;
  for (bool again = true; again;) {
    bool failed = false;
    try {
      Translation made = translate_once(adapted, edits, sizing, precision, weights_file, unrolling);
      if (!unrolling.rejects_walk()) best = std::move(made);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::BadInput) throw;
      if (first_error == nullptr) first_error = std::current_exception();
      failed = true;
    }
    again = unrolling.wants_another_walk(failed) && (!failed || !best);
  }
  if (!best) std::rethrow_exception(first_error);
  check_cuts(adapted.model.body, edits, best->document.root);
  return *std::move(best);
}

}  // namespace detc::onnx
