#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <new>

#include "commands.h"
#include "common/log.h"
#include "support/error.h"
#include "support/files.h"

namespace detc::cli {
namespace {

Status report(const Error& error) {
  log(Level::Error, error.report());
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
  } catch (const std::system_error& error) {
    return report({Error::Kind::System, error.what()});
  }
}

}  // namespace
}  // namespace detc::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, as a full disk is.
  return static_cast<int>(detc::cli::run_and_report(argc, argv));
}
