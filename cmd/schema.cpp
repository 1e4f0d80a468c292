#include "frontend/json/schema.h"

#include "commands.h"
#include "console.h"

namespace detc::cli {

Status execute(const SchemaFlags&) {
  print(graph_schema());
  return Status::Success;
}

}  // namespace detc::cli
