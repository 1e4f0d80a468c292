#pragma once

#include <pthread.h>

#include <filesystem>

// The process's CPUs are those that its main thread had when the runtime was loaded, as `taskset`
// leaves them. Linux keeps a mask only for each thread, and a later one may be a pinned thread's.
namespace detc::cpu {

/// How many threads this process can keep busy: its CPUs, or its quota if that is less. `root` is
/// that of `cpu_quota`.
int available_cpus(const std::filesystem::path& root = "/");

/// Lets this thread run on all of the process's CPUs. If the system refuses, it stays where it is.
void move_to_process_cpus();

/// Starts a thread that takes none of the application's signals. The caller joins or detaches it.
pthread_t start_thread(void* (*body)(void*), void* argument);

}  // namespace detc::cpu
