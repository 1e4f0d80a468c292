#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>

#include "messages/sink.h"

// Results go to standard output, and messages to standard error.
namespace detc::cli {

enum class Level : uint8_t { Detail, Warning, Error };

void log(Level level, const std::string& message);
/// Lets `Level::Detail` through: `--verbose`.
void show_details();

template <class... Parts>
void print(const Parts&... parts) {
  const std::string text = cat(parts...);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

/// Shows the library's messages.
class Console : public MessageSink {
 public:
  /// If the file `output` is standard output, results make way for it and go to standard error.
  explicit Console(std::filesystem::path output = {}) : output_(std::move(output)) {}

  void warning(const std::string& message) override;
  void note(const std::string& message) override;
  void detail(const std::string& message) override;
  void findings(const std::string& lines) override;

  template <class... Parts>
  void say(const Parts&... parts) {
    findings(cat(parts...));
  }

 private:
  std::filesystem::path output_;
};

}  // namespace detc::cli
