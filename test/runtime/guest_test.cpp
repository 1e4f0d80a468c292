// How the runtime shares a process and a machine with its host.

#include <doctest/doctest.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <latch>
#include <thread>

#include "fixture.h"
#include "runtime/context.h"
#include "runtime/cpu/quota.h"
#include "runtime/cpu/team.h"
#include "runtime/cpu/threads.h"
#include "support/files.h"

namespace detc::test {
namespace {

/// The files that the kernel shows of cgroups, in a temporary folder.
struct Cgroups {
  Cgroups(const std::string& groups, const std::string& mounts) {
    set("proc/self/cgroup", groups);
    set("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }

  void set(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    write_file(root / path, text + '\n');
  }
  int quota() const { return cpu::cpu_quota(root).value_or(0); }

  TestBundle owner;
  std::filesystem::path root = owner.folder;
};

TEST_CASE("the tightest quota of nested version 2 cgroups counts, rounded up") {
  const Cgroups files("0::/pods/a:b/app",
                      "30 22 0:26 / /sys/my\\040groups rw shared:4 - cgroup2 cgroup2 rw");
  CHECK(files.quota() == 0);
  files.set("sys/my groups/pods/a:b/app/cpu.max", "max 100000");
  files.set("sys/my groups/pods/other/cpu.max", "100000 100000");
  CHECK(files.quota() == 0);
  files.set("sys/my groups/pods/a:b/app/cpu.max", "400000 100000");
  CHECK(files.quota() == 4);
  files.set("sys/my groups/pods/cpu.max", "125000 50000");
  CHECK(files.quota() == 3);
  files.set("sys/my groups/cpu.max", "1000 100000");
  CHECK(files.quota() == 1);
  CHECK(cpu::available_cpus(files.root) == 1);
}

TEST_CASE("a version 1 quota is found where a container mounts only its own group") {
  const Cgroups files("5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/1f/job\n0::/",
                      "31 22 0:27 /docker/1f /sys/set ro - cgroup cgroup rw,cpuset\n"
                      "32 22 0:28 /docker/1f /sys/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                      "33 22 0:28 /docker/1 /sys/other ro - cgroup cgroup rw,cpu,cpuacct\n"
                      "34 22 0:29 / /sys/unified rw - cgroup2 cgroup2 rw");
  const auto limit = [&](const std::string& group, const char* quota) {
    files.set(group + "/cpu.cfs_quota_us", quota);
    files.set(group + "/cpu.cfs_period_us", "100000");
  };
  limit("sys/set", "100000");
  limit("sys/other", "100000");
  limit("sys/cpu/job", "-1");
  CHECK(files.quota() == 0);
  limit("sys/cpu", "600000");
  CHECK(files.quota() == 6);
  limit("sys/cpu/job", "200000");
  CHECK(files.quota() == 2);
}

TEST_CASE("a cgroup namespace shows its quota at the mount, and nonsense sets none") {
  const Cgroups files("0::/", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  files.set("sys/fs/cgroup/cpu.max", "200000 100000");
  CHECK(files.quota() == 2);
  for (const char* text : {"", "200000", "200000 0", "many 100000", "99999999999999999999 1"}) {
    files.set("sys/fs/cgroup/cpu.max", text);
    CHECK(files.quota() == 0);
  }
  CHECK(!cpu::cpu_quota(files.root / "absent"));
}

int own_cpus() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  return CPU_COUNT(&cpus);
}

void pin_this_thread() {
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

/// What the worker of a new team of two finds.
struct Worker {
  Worker() {
    std::byte scratch[2];
    void* const self = this;
    cpu::Team(2, scratch, 1).launch(look, &self, 2);
  }

  static void look(void* const* arguments, int64_t /*first*/, int64_t /*last*/, void* /*scratch*/) {
    Worker& self = *static_cast<Worker*>(arguments[0]);
    self.both_here.arrive_and_wait();
    if (std::this_thread::get_id() == self.caller) return;
    self.cpus = own_cpus();
    pthread_sigmask(SIG_BLOCK, nullptr, &self.blocked);
  }

  std::thread::id caller = std::this_thread::get_id();
  std::latch both_here{2};
  int cpus = 0;
  sigset_t blocked{};
};

int default_threads() {
  const auto bundle = std::make_shared<runtime::Bundle>(TestBundle().folder);
  return runtime::Context(bundle, {}).placement().threads;
}

TEST_CASE("a pinned thread gets the process's count of threads, and workers that are not pinned") {
  const int cpus = own_cpus();
  const int threads = default_threads();
  CHECK(threads == std::min(cpus, cpu::cpu_quota().value_or(cpus)));
  // A child has a new pool.
  CHECK(holds_in_child([&] {
    pin_this_thread();
    return Worker().cpus == cpus && default_threads() == threads && own_cpus() == 1;
  }));
}

TEST_CASE("workers take none of the application's signals") {
  const Worker worker;
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGUSR1}) {
    CHECK(sigismember(&worker.blocked, signal) == 1);
  }
  CHECK(sigismember(&worker.blocked, SIGSEGV) == 0);
}

TEST_CASE("started_on_one_cpu" * doctest::skip()) {
  CHECK(default_threads() == 1);
  CHECK(Worker().cpus == 1);
}

TEST_CASE("a process that is started on one CPU stays on it") {
  CHECK(holds_in_child([] {
    pin_this_thread();
    execl("/proc/self/exe", "runtime_test", "--no-skip", "--minimal",
          "--test-case=started_on_one_cpu", nullptr);
    return false;
  }));
}

}  // namespace
}  // namespace detc::test
