#include "frontend/onnx/onnx.h"
#include "fuzzer.h"
#include "graph_checks.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Protobuf;

void read(std::string_view bytes) {
  const OnnxModel model(bytes, "absent/model.onnx");
  DimValues dims;
  for (const auto& [input, shape] : model.signature().inputs) {
    for (const DeclaredSize& size : shape) {
      if (const auto* name = std::get_if<std::string>(&size)) dims[*name] = 2;
    }
  }
  const auto load = [&](const DimChoices& choices) { return model.load(choices).graph; };
  check_graph(load({dims}));
  check_with_ranges(dims, load);
}

}  // namespace detc::fuzz
