#include "progress_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace detc::cli {
namespace {

std::mutex line_mutex;
size_t line_length = 0;

// Spaces erase on every terminal, which escape sequences do not.
void replace_line(std::string text) {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    text.resize(std::min<size_t>(text.size(), window.ws_col - 1));
  }
  std::fprintf(stderr, "\r%-*s%s", static_cast<int>(line_length), text.c_str(),
               text.empty() ? "\r" : "");
  line_length = text.size();
}

}  // namespace

ConsoleWithProgress::ConsoleWithProgress() {
  if (isatty(STDERR_FILENO) != 0) ticker_ = std::thread(&ConsoleWithProgress::tick, this);
}

ConsoleWithProgress::~ConsoleWithProgress() {
  if (!ticker_.joinable()) return;
  {
    const auto lock = pause();
    finished_ = true;
  }
  wake_.notify_one();
  ticker_.join();
}

void ConsoleWithProgress::progress(std::string_view step, int64_t done, int64_t total) {
  if (!ticker_.joinable()) return;
  const std::lock_guard lock(line_mutex);
  done_ = done;
  total_ = total;
  if (step == step_) return;
  step_ = step;
  draw();
}

std::unique_lock<std::mutex> ConsoleWithProgress::pause() {
  std::unique_lock lock(line_mutex);
  if (line_length > 0) replace_line("");
  return lock;
}

void ConsoleWithProgress::tick() {
  constexpr std::chrono::milliseconds kInterval(200);
  std::unique_lock lock(line_mutex);
  while (!wake_.wait_for(lock, kInterval, [&] { return finished_; })) draw();
}

void ConsoleWithProgress::draw() const {
  replace_line(cat('[', static_cast<int64_t>(stopwatch_.seconds()), " s] ", step_,
                   total_ > 1 ? cat(": ", done_ * 100 / total_, '%') : ""));
}

}  // namespace detc::cli
