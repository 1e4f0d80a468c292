#include "driver/probe_edits.h"

#include <set>

namespace detc::driver {

ProbeEdits probe_edits(const SourceFile& source, const InterfaceEdits& edits,
                       const DimValues& fixed) {
  InterfaceEdits shapeless = edits;
  shapeless.shapes.clear();
  const DeclaredShapes declared = source.signature(shapeless).inputs;
  std::set<DeclaredSize> on_axes;
  for (const auto& [input, shape] : declared) on_axes.insert(shape.begin(), shape.end());

  ProbeEdits probe{edits};
  for (const auto& [input, shape] : declared) {
    const auto edit = probe.edits.shapes.find(input);
    const bool is_edited = edit != probe.edits.shapes.end() && edit->second.size() == shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&shape[axis]);
      if (name == nullptr || !fixed.contains(*name)) continue;
      const std::string place = cat(input, '.', axis);
      if (fixed.contains(place) && !on_axes.contains(place)) probe.followers[place] = *name;
      if (!is_edited) continue;
      DeclaredSize& wanted = edit->second[axis];
      const auto* text = std::get_if<std::string>(&wanted);
      if (text == nullptr || *text == place) {
        wanted = *name;
      } else if (*text != *name && !probe.followers.contains(*text)) {
        probe.followers[*name] = *text;
      }
    }
  }
  return probe;
}

}  // namespace detc::driver
