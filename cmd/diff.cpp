#include "commands.h"
#include "console.h"
#include "messages/format.h"

namespace detc::cli {
namespace {

/// FILE, or NAME=FILE.npy.
runner::ComparedFile parse_file(const std::string& argument) {
  std::error_code unreadable;
  const size_t equals = argument.find('=');
  if (!runner::is_npy(argument) || equals == argument.npos ||
      std::filesystem::exists(argument, unreadable)) {
    return {argument};
  }
  return {argument.substr(equals + 1), argument.substr(0, equals)};
}

}  // namespace

Status execute(const DiffFlags& flags) {
  Console console;
  const auto comparisons =
      runner::diff(parse_file(flags.actual), parse_file(flags.expected), flags.options, console);
  int64_t failures = 0;
  for (const auto& [name, comparison] : comparisons) failures += comparison.matches ? 0 : 1;
  if (failures == 0) return Status::Success;
  print(failures, " of ", counted(comparisons.size(), "tensor"),
        failures == 1 ? " differs\n" : " differ\n");
  return Status::Difference;
}

}  // namespace detc::cli
