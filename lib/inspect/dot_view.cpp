#include <map>

#include "inspect/views.h"
#include "messages/format.h"
#include "support/printable.h"
#include "support/text.h"

namespace detc::inspect {
namespace {

/// Graphviz refuses a string of more than 16 KiB, and a drawing has no room for one.
std::string shortened(const std::string& line) {
  constexpr size_t kLongest = 400;
  if (line.size() <= kLongest) return line;
  size_t end = kLongest;
  while ((line[end] & 0xC0) == 0x80) --end;
  return line.substr(0, end) + "...";
}

/// A DOT string that Graphviz draws as these lines, whatever they hold.
std::string label(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char letter : with_references(printable(shortened(line)), "&")) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
    }
  }
  return cat("label=\"", join(escaped, "\\n"), '"');
}

std::string launch_label(const Plan& plan, size_t place) {
  const Launch& launch = plan.launches[place];
  const int64_t bytes =
      bytes_of(plan, launch, BufferUse::Read) + bytes_of(plan, launch, BufferUse::Write);
  std::vector<std::string> lines = {cat(place, ": ", launch.kernel), names_text(launch.nodes, 3),
                                    cat(launch.sizes.empty() ? "" : "up to ", bytes_text(bytes),
                                        ", ", amount_text(launch.flops), " FLOPs")};
  if (launch.task_formula || launch.tasks == 0) lines.push_back("tasks: " + tasks_text(launch));
  return label(lines);
}

/// `id` starts the name of everything in this plan.
std::string plan_dot(const Plan& plan, const std::string& id,
                     const std::vector<std::string>& title) {
  std::map<int, std::vector<size_t>> lanes;
  std::string waits;
  for (size_t place = 0; place < plan.launches.size(); ++place) {
    lanes[plan.launches[place].stream].push_back(place);
    for (const int64_t earlier : plan.launches[place].waits) {
      waits += cat("    ", id, earlier, " -> ", id, place, " [style=dashed, color=firebrick];\n");
    }
  }
  std::string text = cat("  subgraph cluster_", id, " {\n    ", label(title), ";\n");
  for (const auto& [stream, places] : lanes) {
    text += cat("    subgraph cluster_", id, "stream", stream, " {\n      label=\"stream ", stream,
                "\"; style=filled; color=gray93;\n");
    for (size_t i = 0; i < places.size(); ++i) {
      text += cat("      ", id, places[i], " [", launch_label(plan, places[i]), "];\n");
      if (i > 0) text += cat("      ", id, places[i - 1], " -> ", id, places[i], ";\n");
    }
    text += "    }\n";
  }
  return cat(text, waits, "  }\n");
}

}  // namespace

std::string dot_view(const Manifest& manifest) {
  std::string text =
      "digraph plan {\n"
      "  newrank=true; fontname=Helvetica;\n"
      "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica];\n";
  int plans = 0;
  for (const Variant& variant : manifest.variants) {
    const std::string dims = variant.dims.empty() && variant.ranges.empty()
                                 ? ""
                                 : ": " + dims_text(variant.dims, variant.ranges);
    for (const auto& [target, plan] : variant.targets) {
      std::vector<std::string> title = {target + dims};
      for (const Requirement& each : variant.requirements)
        title.push_back(cat("needs ", each.holds));
      text += plan_dot(plan, cat("plan", plans++, '_'), title);
    }
  }
  return text + "}\n";
}

}  // namespace detc::inspect
