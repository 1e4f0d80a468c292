#pragma once

#include "steps_fixture.h"

// What steps must do on either device.
namespace detc::test {

/// Checks what steps compute, and how they fail.
void check_steps(const detc_context_options& options);
/// Checks random nests of steps against `state_after`, each at several sizes in one context.
void check_random_steps(const detc_context_options& options);
/// Checks that timing follows the steps.
void check_timing_of_steps(runtime::Device device);

}  // namespace detc::test
