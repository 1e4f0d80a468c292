#include <cmath>
#include <nlohmann/json.hpp>

#include "inspect/views.h"
#include "tensor/element.h"

namespace detc::inspect {
namespace {

using Json = nlohmann::ordered_json;

Json tensor_json(const std::string& name, const TensorType& type) {
  return {{"name", name}, {"dtype", to_string(type.dtype)}, {"shape", type.shape}};
}

/// Whole numbers stay exact, and an infinity is "inf" or "-inf", as in a graph.
Json bound_json(long double bound) {
  return std::isfinite(bound) ? Json::parse(number_text(bound)) : Json(number_text(bound));
}

Json range_json(long double low, long double high) {
  return Json::array({bound_json(low), bound_json(high)});
}

Json plan_json(const Plan& plan) {
  Json launches = Json::array();
  for (const Launch& launch : plan.launches) {
    launches.push_back({{"kernel", launch.kernel},
                        {"stream", launch.stream},
                        {"waits", launch.waits},
                        {"nodes", launch.nodes},
                        {"index_bits", launch.index_bits},
                        {"tasks", launch.tasks},
                        {"threads", launch.threads},
                        {"scratch_bytes", launch.scratch_bytes},
                        {"read_bytes", bytes_of(plan, launch, BufferUse::Read)},
                        {"written_bytes", bytes_of(plan, launch, BufferUse::Write)},
                        {"flops", launch.flops},
                        {"alias_copy", launch.alias_copy}});
  }
  return {{"arena_bytes", plan.arena_bytes},
          {"arena_lower_bound", plan.arena_lower_bound},
          {"streams", plan.streams},
          {"launches", launches}};
}

Json variant_json(const Variant& variant) {
  Json result = {{"dims", variant.dims},
                 {"inputs", Json::array()},
                 {"outputs", Json::array()},
                 {"checks", Json::array()},
                 {"targets", Json::object()}};
  for (const InputSpec& spec : variant.inputs) {
    Json& input = result["inputs"].emplace_back(tensor_json(spec.name, spec.type));
    if (spec.range) input["range"] = range_json(spec.range->low, spec.range->high);
  }
  for (const OutputSpec& spec : variant.outputs) {
    Json& output = result["outputs"].emplace_back(tensor_json(spec.name, spec.type));
    if (spec.alias) output["alias"] = *spec.alias;
    if (spec.tap) output["tap"] = true;
  }
  for (const CheckSpec& check : variant.checks) {
    result["checks"].push_back({{"subject", check.subject},
                                {"dtype", to_string(check.dtype)},
                                {"range", range_json(check.low, check.high)}});
  }
  for (const auto& [target, plan] : variant.targets) result["targets"][target] = plan_json(plan);
  return result;
}

}  // namespace

std::string json_view(const Manifest& manifest) {
  Json result = {{"name", manifest.name},
                 {"format", manifest.format},
                 {"features", manifest.features},
                 {"numerics", manifest.numerics},
                 {"profile", manifest.profile},
                 {"compiler", manifest.compiler},
                 {"graph_sha256", manifest.graph_hash},
                 {"weights_sha256", manifest.weight_hashes}};
  if (!manifest.half.empty()) result["half"] = manifest.half;
  for (const auto& [architecture, cubin] : manifest.cubins)
    result["cubins"].push_back(architecture);
  for (const Variant& variant : manifest.variants) {
    result["variants"].push_back(variant_json(variant));
  }
  return result.dump(2) + '\n';
}

}  // namespace detc::inspect
