#include "runtime/cpu/threads.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "runtime/cpu/quota.h"
#include "support/error.h"

namespace detc::cpu {
namespace {

/// An affinity mask with room for the 8192 CPUs that Linux supports. Empty if it cannot be read.
struct Cpus {
  /// 0 is the calling thread.
  explicit Cpus(pid_t thread) { sched_getaffinity(thread, sizeof sets, sets); }

  int count() const { return CPU_COUNT_S(sizeof sets, sets); }
  bool operator==(const Cpus& other) const { return CPU_EQUAL_S(sizeof sets, sets, other.sets); }

  cpu_set_t sets[8]{};
};

const Cpus& process_cpus() {
  static const Cpus cpus(getpid());
  return cpus;
}

/// Before `main`, and before the application's own constructors, either of which may pin a thread.
[[gnu::constructor(101)]] void remember_process_cpus() { process_cpus(); }

/// The caller may be pinned, or a cpuset may have taken CPUs from the whole process. Only a thread
/// that asks for them all can tell which.
int count_process_cpus() {
  if (Cpus(0) == process_cpus()) return process_cpus().count();
  int count = 0;
  const auto ask = [](void* result) -> void* {
    move_to_process_cpus();
    *static_cast<int*>(result) = Cpus(0).count();
    return nullptr;
  };
  pthread_join(start_thread(ask, &count), nullptr);
  return count;
}

}  // namespace

int available_cpus(const std::filesystem::path& root) {
  const int cpus = std::max(count_process_cpus(), 1);
  return std::min(cpus, cpu_quota(root).value_or(cpus));
}

void move_to_process_cpus() {
  const Cpus& cpus = process_cpus();
  if (Cpus(0) != cpus) sched_setaffinity(0, sizeof cpus.sets, cpus.sets);
}

pthread_t start_thread(void* (*body)(void*), void* argument) {
  // A thread inherits its signal mask.
  sigset_t blocked;
  sigset_t callers;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, body, argument);
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  if (error != 0) fail_system("cannot start a thread: ", std::generic_category().message(error));
  return thread;
}

}  // namespace detc::cpu
