#include "console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include "progress_line.h"
#include "support/staging.h"

namespace detc::cli {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("detc", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return instance;
}

}  // namespace

void log(Level level, const std::string& message) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::warn,
                                                   spdlog::level::err};
  const auto pause = ConsoleWithProgress::pause();
  logger().log(kLevels[static_cast<int>(level)], spdlog::string_view_t(message));
}

void show_details() { logger().set_level(spdlog::level::debug); }

void Console::warning(const std::string& message) { log(Level::Warning, "warning: " + message); }

void Console::note(const std::string& message) { log(Level::Warning, "note: " + message); }

void Console::detail(const std::string& message) { log(Level::Detail, message); }

void Console::findings(const std::string& lines) {
  const bool is_taken = !output_.empty() && named_descriptor(output_) == STDOUT_FILENO;
  std::fwrite(lines.data(), 1, lines.size(), is_taken ? stderr : stdout);
}

}  // namespace detc::cli
