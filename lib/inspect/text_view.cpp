#include <set>

#include "inspect/views.h"
#include "messages/format.h"
#include "support/printable.h"
#include "support/text.h"
#include "tensor/element.h"

namespace detc::inspect {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string range_text(long double low, long double high) {
  return cat("in [", number_text(low), ", ", number_text(high), ')');
}

std::string interface_text(const Variant& variant) {
  Rows rows;
  for (const InputSpec& input : variant.inputs) {
    rows.push_back({"input", quote(input.name), cat(input.type),
                    input.range ? range_text(input.range->low, input.range->high) : ""});
  }
  for (const OutputSpec& output : variant.outputs) {
    rows.push_back({output.tap ? "tap" : "output", quote(output.name), cat(output.type),
                    output.alias ? cat("alias of ", quote(*output.alias)) : ""});
  }
  std::string text = aligned_table(rows, "llll", "  ");
  for (const CheckSpec& check : variant.checks) {
    text +=
        cat("  check   ", printable(check.subject), ' ', range_text(check.low, check.high), '\n');
  }
  return text;
}

std::string plan_text(const Plan& plan) {
  Rows rows = {{"#", "stream", "waits", "kernel", "tasks", "reads", "writes", "FLOPs", "nodes"}};
  std::set<std::string> kernels;
  double flops = 0;
  for (const Launch& launch : plan.launches) {
    rows.push_back({cat(rows.size() - 1), cat(launch.stream), join(launch.waits, ","),
                    printable(launch.kernel),
                    cat(launch.tasks, launch.threads > 1 ? cat(" x ", launch.threads) : ""),
                    bytes_text(bytes_of(plan, launch, BufferUse::Read)),
                    bytes_text(bytes_of(plan, launch, BufferUse::Write)), amount_text(launch.flops),
                    launch.alias_copy      ? "(alias copy)"
                    : launch.nodes.empty() ? ""
                                           : names_text(launch.nodes)});
    kernels.insert(launch.kernel);
    flops += double(launch.flops);
  }
  return cat(counted(plan.launches.size(), "launch", "es"), " of ",
             counted(kernels.size(), "kernel"), " on ", counted(plan.streams, "stream"), ", ",
             bytes_text(plan.arena_bytes), " of arena (at least ",
             bytes_text(plan.arena_lower_bound), "), ", amount_text(flops), " FLOPs\n",
             plan.launches.empty() ? "" : aligned_table(rows, "rrllrrrrl", "    "));
}

}  // namespace

std::string text_view(const Manifest& manifest) {
  std::string text = printable(cat(manifest.name.empty() ? "bundle" : quote(manifest.name),
                                   ": format ", manifest.format, ", numerics ", manifest.numerics,
                                   " (", manifest.profile, manifest.half.empty() ? "" : ", --half ",
                                   manifest.half, "), compiled by ", manifest.compiler));
  if (!manifest.features.empty()) text += cat("\nwith the features: ", join(manifest.features));
  for (const auto& [architecture, cubin] : manifest.cubins) {
    text += cat("\nwith a cubin for ", printable(architecture));
  }
  text += '\n';
  for (const Variant& variant : manifest.variants) {
    text += cat("\nvariant with ", dims_text(variant.dims), '\n', interface_text(variant));
    for (const auto& [target, plan] : variant.targets) {
      text += cat("\n  ", printable(target), ": ", plan_text(plan));
    }
  }
  return text;
}

}  // namespace detc::inspect
