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

class PlanDrawing {
 public:
  /// `id` starts the name of everything in this plan.
  PlanDrawing(const Plan& plan, std::string id) : plan_(plan), id_(std::move(id)) {}

  std::string draw(const std::vector<std::string>& title) && {
    text_ = cat("  subgraph cluster_", id_, " {\n    ", label(title), ";\n");
    if (plan_.steps.empty()) {
      draw_lanes({0, std::ssize(plan_.launches)}, id_);
    } else {
      draw_steps(plan_.steps, {});
    }
    return cat(text_, arrows_, "  }\n");
  }

 private:
  /// Where an arrow to the next step starts, and what is written on it.
  struct Tail {
    std::string node;
    std::string caption;
  };
  using Tails = std::vector<Tail>;
  /// The launches of each stream.
  using Lanes = std::map<int, std::vector<int64_t>>;

  std::string new_name() { return cat(id_, "step", names_++); }

  std::string add_node(const std::string& attributes) {
    std::string name = new_name();
    text_ += cat("    ", name, " [", attributes, "];\n");
    return name;
  }

  /// Arrows are written last, since one that names a node first would pull it into its frame.
  void point(const Tails& tails, const std::string& node, const char* style = "") {
    for (const auto& [from, caption] : tails) {
      arrows_ += cat("    ", from, " -> ", node, " [color=steelblue",
                     caption.empty() ? "" : ", " + label({caption}), style, "];\n");
    }
  }

  Lanes draw_lanes(const step::Stage& stage, const std::string& name) {
    Lanes lanes;
    for (int64_t place = stage.first; place < stage.last; ++place) {
      lanes[plan_.launches[place].stream].push_back(place);
      for (const int64_t earlier : plan_.launches[place].waits) {
        arrows_ +=
            cat("    ", id_, earlier, " -> ", id_, place, " [style=dashed, color=firebrick];\n");
      }
    }
    for (const auto& [stream, places] : lanes) {
      text_ += cat("    subgraph cluster_", name, "stream", stream, " {\n      label=\"stream ",
                   stream, "\"; style=filled; color=gray93;\n");
      for (size_t i = 0; i < places.size(); ++i) {
        text_ += cat("      ", id_, places[i], " [", launch_label(plan_, places[i]), "];\n");
        if (i > 0) text_ += cat("      ", id_, places[i - 1], " -> ", id_, places[i], ";\n");
      }
      text_ += "    }\n";
    }
    return lanes;
  }

  Tails draw_stage(const step::Stage& stage, Tails tails) {
    const Lanes lanes = draw_lanes(stage, new_name());
    if (lanes.empty()) return tails;
    if (tails.size() > 1 && lanes.size() > 1) {
      const std::string junction = add_node("shape=point");
      point(tails, junction);
      tails = {{junction}};
    }
    Tails ends;
    for (const auto& [stream, places] : lanes) {
      point(tails, cat(id_, places.front()));
      ends.push_back({cat(id_, places.back())});
    }
    return ends;
  }

  Tails draw_framed(const char* title, const Steps& steps, Tails tails) {
    if (steps.empty()) return tails;
    text_ += cat("    subgraph cluster_", new_name(), " {\n    ", label({title}), ";\n");
    tails = draw_steps(steps, std::move(tails));
    text_ += "    }\n";
    return tails;
  }

  Tails draw_step(const PlanStep& each, Tails tails) {
    if (const auto* stage = std::get_if<step::Stage>(&each.action)) {
      return draw_stage(*stage, std::move(tails));
    }
    const auto* loop = std::get_if<step::Loop>(&each.action);
    if (loop != nullptr) tails = draw_framed("once", loop->head, std::move(tails));
    const std::string node = add_node(label({step_text(each)}) + ", fillcolor=lightblue");
    point(tails, node);
    if (loop != nullptr) {
      point(draw_framed("each turn", loop->body, {{node}}), node, ", constraint=false");
      return {{node, "done"}};
    }
    const auto* branch = std::get_if<step::If>(&each.action);
    if (branch == nullptr) return {{node}};
    tails = draw_framed("then", branch->then, {{node, "yes"}});
    std::ranges::move(draw_framed("else", branch->otherwise, {{node, "no"}}),
                      std::back_inserter(tails));
    return tails;
  }

  Tails draw_steps(const Steps& steps, Tails tails) {
    for (const PlanStep& each : steps) tails = draw_step(each, std::move(tails));
    return tails;
  }

  const Plan& plan_;
  std::string id_;
  int64_t names_ = 0;
  std::string text_, arrows_;
};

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
      for (const auto& [name, dim] : variant.found)
        title.push_back(cat("finds ", Formula::spell(name), " in ", range_text(dim.range)));
      for (const OutputSpec& output : variant.outputs) {
        if (is_found(variant, output.sizes))
          title.push_back(cat("the run sizes the output ", quote(output.name)));
      }
      if (needs_host(plan)) title.emplace_back("needs the host, so cannot be captured");
      text += PlanDrawing(plan, cat("plan", plans++, '_')).draw(title);
    }
  }
  return text + "}\n";
}

}  // namespace detc::inspect
