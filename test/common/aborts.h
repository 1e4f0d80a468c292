#pragma once

#include <functional>
#include <string>

namespace detc::test {

/// Runs `action` in a child process. What it wrote to stderr if it aborted, and otherwise nothing.
std::string abort_message(const std::function<void()>& action);

}  // namespace detc::test
