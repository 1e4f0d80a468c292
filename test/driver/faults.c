/* Preloaded into detc, it spoils call number FAULT_AT among those that change the disk. FAULT is
 * "kill", "stop", "term" or "full". With FAULT_NO_EXCHANGE, folders cannot be swapped, as on NFS.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): it brings RTLD_NEXT. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool spoils(void) {
  static atomic_long calls;
  const char* fault = getenv("FAULT");
  const char* at = getenv("FAULT_AT");
  if (!fault || !at || ++calls != strtol(at, NULL, 10)) return false;
  if (strcmp(fault, "kill") == 0) raise(SIGKILL);
  if (strcmp(fault, "term") == 0) raise(SIGTERM);
  if (strcmp(fault, "stop") == 0) raise(SIGSTOP);
  errno = ENOSPC;
  return strcmp(fault, "full") == 0;
}

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

ssize_t write(int file, const void* bytes, size_t count) {
  return file > STDERR_FILENO && spoils() ? -1 : REAL(write)(file, bytes, count);
}

int fsync(int file) { return spoils() ? -1 : REAL(fsync)(file); }

int mkdir(const char* path, mode_t mode) { return spoils() ? -1 : REAL(mkdir)(path, mode); }

int rename(const char* from, const char* to) { return spoils() ? -1 : REAL(rename)(from, to); }

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  if (getenv("FAULT_NO_EXCHANGE")) {
    errno = EINVAL;
    return -1;
  }
  return spoils() ? -1 : REAL(renameat2)(from_folder, from, to_folder, to, flags);
}
