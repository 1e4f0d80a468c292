#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <new>

#include "commands.h"
#include "console.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/staging.h"

namespace detc::cli {
namespace {

Status report(const Error& error) {
  log(Level::Error, Error(error.kind(), error.what(), printable(error.origin())).report());
  return error.kind() == Error::Kind::BadInput ? Status::BadInput : Status::SystemFault;
}

Status run_and_flush(int argc, char** argv) {
  try {
    const Status status = run_command_line(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      fail_on_file("standard output", "write", errno);
    }
    return status;
  } catch (const std::filesystem::filesystem_error& error) {
    fail_on_file(error.path1(), "use this path", error.code().value());
  }
}

Status run_and_report(int argc, char** argv) {
  try {
    return run_and_flush(argc, argv);
  } catch (const Error& error) {
    return report(error);
  } catch (const std::bad_alloc&) {
    return report({Error::Kind::System, "out of memory"});
  } catch (const std::length_error&) {
    return report({Error::Kind::System, "out of memory"});
  } catch (const std::system_error& error) {
    return report({Error::Kind::System, error.what()});
  }
}

void clean_up_and_stop(int signal) {
  remove_temporaries();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void stop_on_lost_file(int signal, siginfo_t* cause, void*) {
  if (cause->si_code != BUS_ADRERR) return clean_up_and_stop(signal);
  constexpr std::string_view kMessage =
      "error: a file was cut short while it was being read, or its device failed\n";
  remove_temporaries();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(Status::SystemFault));
}

void handle_signals() {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, as a full disk is.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGABRT}) {
    if (std::signal(signal, clean_up_and_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  struct sigaction on_bus_error{};  // How the system reports that a mapped page is gone.
  on_bus_error.sa_sigaction = stop_on_lost_file;
  on_bus_error.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &on_bus_error, nullptr);
}

}  // namespace
}  // namespace detc::cli

int main(int argc, char** argv) {
  detc::cli::handle_signals();
  return static_cast<int>(detc::cli::run_and_report(argc, argv));
}
