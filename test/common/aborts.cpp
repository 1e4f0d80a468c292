#include "common/aborts.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/error.h"

namespace detc::test {

std::string abort_message(const std::function<void()>& action) {
  int ends[2];
  DETC_ASSERT(pipe(ends) == 0);
  const pid_t child = fork();
  DETC_ASSERT(child >= 0);
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGABRT, SIG_DFL);  // The test framework would report it.
    dup2(ends[1], STDERR_FILENO);
    [&]() noexcept { action(); }();
    _exit(0);
  }
  close(ends[1]);
  std::string message;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) message += letter;
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT ? message : "";
}

}  // namespace detc::test
