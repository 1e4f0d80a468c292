#include "commands.h"
#include "console.h"

namespace detc::cli {

Status execute(const ImportFlags& flags) {
  Console console;
  const driver::SourceFile source(flags.model);
  driver::import_onnx(source, flags.graph,
                      {parse_interface(flags.interface, source), parse_dims(flags.dims)}, console);
  return Status::Success;
}

}  // namespace detc::cli
