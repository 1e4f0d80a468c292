#include "commands.h"
#include "console.h"

namespace detc::cli {

Status execute(const InspectFlags& flags) {
  Manifest whole = runtime::read_manifest(flags.bundle);
  const Manifest shown = inspect::select(std::move(whole), parse_dims(flags.dims), flags.target);
  const auto view = flags.json  ? inspect::json_view
                    : flags.dot ? inspect::dot_view
                                : inspect::text_view;
  print(view(shown));
  return Status::Success;
}

}  // namespace detc::cli
