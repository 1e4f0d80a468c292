#include "commands.h"
#include "support/error.h"

namespace detc::cli {

Status execute(const SchemaFlags&) { fail("`detc schema` is not supported yet"); }

}  // namespace detc::cli
