#include "backend/bundle/cubin.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/files.h"

namespace detc {
namespace {

/// Throws with all that `ptxas` printed, if it fails.
void run_ptxas(std::vector<std::string> words) {
  words.insert(words.begin(), "ptxas");
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const Descriptor log(memfd_create("ptxas", MFD_CLOEXEC), "ptxas", "keep its messages");

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.number(), STDERR_FILENO);
  pid_t child = 0;
  const int code = posix_spawnp(&child, "ptxas", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    fail_system("--cubin needs ptxas, which cannot be run: ", std::generic_category().message(code),
                "\n  hint: put the CUDA toolkit's bin folder on the PATH, or leave --cubin out and "
                "the driver compiles the PTX");
  }

  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return;
  std::string messages = read_file(cat("/proc/self/fd/", log.number()));
  messages.erase(messages.find_last_not_of('\n') + 1);
  fail_system("ptxas failed", messages.empty() ? "" : ":\n", messages);
}

/// Whether the PTX uses features of `architecture` that later GPUs lack.
bool is_specific_to(const std::filesystem::path& ptx, const std::string& architecture) {
  return map_file(ptx)->text().find(cat("\n.target ", architecture, 'a')) != std::string_view::npos;
}

}  // namespace

std::map<std::string, Cubin> plan_cubins(const std::vector<std::string>& architectures,
                                         const std::vector<Target>& targets) {
  std::map<std::string, Cubin> cubins;
  for (const std::string& architecture : architectures) {
    const int capability = capability_of(architecture);
    if (architecture != cat("sm_", capability) || capability < 80) {
      fail("--cubin takes a GPU architecture from sm_80 on, such as sm_90, not ",
           quote(architecture));
    }
    std::string best;
    for (const Target& target : targets) {
      const int level = capability_of(target.name);
      if (level <= capability && level > capability_of(best)) best = target.name;
    }
    if (best.empty()) {
      fail("--cubin ", architecture, " needs a target that such a GPU runs: add --target ",
           architecture);
    }
    cubins[architecture] = {best, architecture + ".cubin"};
  }
  if (!cubins.empty()) run_ptxas({"--version"});
  return cubins;
}

void assemble_cubin(const std::filesystem::path& ptx, const std::string& architecture,
                    const std::filesystem::path& cubin) {
  run_ptxas({cat("--gpu-name=", architecture, is_specific_to(ptx, architecture) ? "a" : ""),
             "--output-file", std::filesystem::absolute(cubin), std::filesystem::absolute(ptx)});
}

}  // namespace detc
