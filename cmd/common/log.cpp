#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/format.h"
#include "common/progress.h"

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
  const auto pause = Progress::pause();
  logger().log(kLevels[static_cast<int>(level)], spdlog::string_view_t(message));
}

void show_details() { logger().set_level(spdlog::level::debug); }

void Stopwatch::lap(const std::string& step) {
  log(Level::Detail, cat(step, ": ", fixed(seconds() * 1e3, 1), " ms"));
  start_ = Clock::now();
}

}  // namespace detc::cli
