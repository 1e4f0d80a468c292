#pragma once

#include <detc.hpp>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/executor.h"

namespace detc::test {

/// The sizes of `n` in the variants, which are deliberately not in ascending order.
inline constexpr int64_t kSizes[] = {256, 1024, 64};

/// A hand-written bundle in a temporary folder, for the host's CPU and sm_80, on three streams:
///
///   y    = (x + c) + (x + x), with each 64 elements reversed, where c[i] = i
///   next = state + x, which may share the buffer of state
///
/// It also has an empty input and an empty output, both named "nothing".
struct TestBundle {
  TestBundle();
  TestBundle(const TestBundle&) = delete;
  TestBundle& operator=(const TestBundle&) = delete;
  ~TestBundle();

  /// Writes `files`, and `manifest` with their hashes.
  void write();
  /// Adds and writes an input "id", an i64[1] that each variant checks to be in [0, n).
  void add_checks();
  Plan& plan(const std::string& target = "sm_80") {
    return manifest.variants[0].targets.at(target);
  }
  Bundle load() const { return Bundle(folder); }

  std::filesystem::path folder;
  std::string cpu_target;
  Manifest manifest;
  std::map<std::string, std::string> files;
};

/// Host buffers for one variant, with the answers worked out in plain C++.
struct Buffers {
  explicit Buffers(int64_t n = kSizes[0], float seed = 1);

  void bind(Context& context);
  bool are_right() const { return y == right_y && next == right_next; }

  std::vector<float> x, state, y, next, right_y, right_next;
};

/// Checks that `action` throws a message that has `part` in it, with `status` if it is the C API's.
void check_refusal(const std::function<void()>& action, const std::string& part,
                   detc_status status = DETC_BAD_INPUT);

/// Checks that timing runs the plan, and gives a time for each launch.
void check_timing(runtime::Device device);

/// Checks that a failed check is reported once, and leaves the context usable.
void check_failed_checks(const detc_context_options& options);

/// Checks that DETC_DEVICE_AUTO takes the CPU, for a reason with `part` in it, or none if it is "".
void check_fallback(const Bundle& bundle, const std::string& part);

/// Whether `body` returns true in the child of a fork.
bool holds_in_child(const std::function<bool()>& body);

/// Replaces the first `from`, which must be there.
std::string replaced(std::string text, const std::string& from, const std::string& to);

}  // namespace detc::test
