#include "frontend/onnx/control/choice.h"
#include "frontend/onnx/control/counters.h"
#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

/// A higher bound on a count, such as that of its dtype, is no use for scan outputs.
constexpr int64_t kMostRows = 1 << 24;

Data part_of(const Data& data, size_t first, size_t last = kAnyNumber) {
  return {data.begin() + std::min(first, data.size()), data.begin() + std::min(last, data.size())};
}

/// For each output of the body. The first `skipped` have none in the node.
std::vector<std::string> output_names(const Site& site, size_t skipped = 0) {
  std::vector<std::string> names(site.body("body").outputs.size());
  for (size_t i = skipped; i < names.size(); ++i) names[i] = site.output_name(i - skipped);
  return names;
}

/// Nothing if the count is absent, or is one of the numbers by which exporters mean that.
std::optional<Size> trip_count(const Site& site) {
  if (!site.has_input(0)) return std::nullopt;
  if (site[0].elements() != 1) fail("the trip count needs one element");
  const Amount count = single_amount(site, 0);
  const std::optional<Size> most = measures(site).extent(count).most;
  if (count.formula() != nullptr || (most && (most->high() <= kMostRows || !most->is_fixed()))) {
    const Size turns = measures(site).at_least(count, 0);
    return turns.low() >= kMostTurns ? std::nullopt : std::optional(turns);
  }
  // Any other measure would need a bound.
  return measured(clamp(count.term(site.draft()), 0, kMostTurns), kMostTurns);
}

Outputs lower_loop(const Site& site) {
  const bool conditional = site.has_input(1);
  Data state = part_of(site.inputs(), 2);
  state.insert(state.begin(), conditional ? site[1] : scalar(site.draft(), DType::Bool, 1));
  return part_of(lower_turns(site, {&site.body("body"),
                                    true,
                                    conditional,
                                    trip_count(site),
                                    std::move(state),
                                    {},
                                    output_names(site, 1)}),
                 1);
}

Dims list_of(const Site& site, std::string_view name, size_t count) {
  Dims list = site.integers(name, Dims(count, 0));
  if (list.size() != count) fail(quote(name), " needs ", count, " entries, not ", list.size());
  return list;
}

/// `inputs` are the state, and then what is scanned.
Data scan(const Site& site, const Data& inputs, std::string_view directions) {
  const int64_t count = site.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) fail("\"num_scan_inputs\" does not fit its inputs");
  const size_t carried = inputs.size() - count;
  const Dims axes = list_of(site, "scan_input_axes", count);
  const Dims backwards = list_of(site, directions, count);
  Turns turns{.body = &site.body("body"),
              .state = part_of(inputs, 0, carried),
              .names = output_names(site)};
  for (int64_t i = 0; i < count; ++i) {
    const Term whole = move_axis(tensor_of(inputs[carried + i], "a scan input"), axes[i], 0);
    if (!turns.count) turns.count = whole.size(0);
    site.draft().require(same_size(whole.size(0), *turns.count),
                         "its scan inputs differ in length");
    turns.scanned.push_back(backwards[i] != 0 ? reverse(whole, {0}) : whole);
  }
  Data results = lower_turns(site, std::move(turns));
  const size_t stacks = results.size() - carried;
  const Dims output_axes = list_of(site, "scan_output_axes", stacks);
  const Dims reversed = list_of(site, "scan_output_directions", stacks);
  for (size_t i = 0; i < stacks; ++i) {
    if (auto* rows = std::get_if<Term>(&results[carried + i]))
      *rows = move_axis(reversed[i] != 0 ? reverse(*rows, {0}) : *rows, 0, output_axes[i]);
  }
  return results;
}

/// In opset 8 every input and output has a batch axis.
Outputs lower_batched_scan(const Site& site) {
  if (site.has_input(0)) fail("\"sequence_lens\" is not supported");
  const Size batch = site[1].size(0);
  std::vector<std::vector<Term>> parts(site.body("body").outputs.size());
  for (int64_t row = 0; row < batch.fixed(); ++row) {
    Data inputs;
    for (size_t i = 1; i < site.inputs().size(); ++i) {
      site.draft().require(same_size(site[i].size(0), batch),
                           "its inputs differ in their batch size");
      inputs.emplace_back(element_of(site[i], 0, row));
    }
    const Data results = scan(site, inputs, "directions");
    for (size_t i = 0; i < parts.size(); ++i) {
      if (site.wants(i)) parts[i].push_back(tensor_of(results[i], "an output"));
    }
  }
  Data results(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    if (site.wants(i)) results[i] = stack(parts[i], 0);
  }
  return results;
}

Outputs lower_scan(const Site& site) {
  const bool is_batched = site.opset() < 9;
  for (const char* name :
       {"scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"}) {
    if (is_batched && site.has(name)) fail("unsupported attribute ", quote(name));
  }
  if (!is_batched && site.has("directions")) fail("unsupported attribute \"directions\"");
  return is_batched ? lower_batched_scan(site) : scan(site, site.inputs(), "scan_input_directions");
}

Outputs pass_on(const Site& site) { return site.inputs().empty() ? Data(1) : site.inputs(); }

Outputs lower_get_element(const Site& site) {
  if (!site.has_input(0)) fail("the optional is empty");
  return site.inputs();
}

}  // namespace

std::vector<OnnxOp> control_ops() {
  return {
      {"If", 1, "then_branch else_branch", lower_choice},
      {"Loop", kAnyNumber, "body", lower_loop},
      {"Scan",
       kAnyNumber,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions directions",
       lower_scan,
       {},
       8},
      {"Identity", 1, "", pass_on},
      {"Optional", 1, "type", pass_on},
      {"OptionalGetElement", 1, "", lower_get_element},
      {"OptionalHasElement", 1, "",
       [](const Site& site) { return scalar(site.draft(), DType::Bool, site.has_input(0)); }},
  };
}

}  // namespace detc::onnx
