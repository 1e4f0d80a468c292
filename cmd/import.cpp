#include "commands.h"
#include "support/error.h"

namespace detc::cli {

Status execute(const ImportFlags&) { fail("`detc import` is not supported yet"); }

}  // namespace detc::cli
