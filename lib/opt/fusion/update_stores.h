#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Lets the loop that computes a value also write it into the aliased output that it updates, such
/// as the rows that a scan stacks. That saves a launch in every turn.
///
///   before:  h = tanh(s);  rows[t] = h
///   after:   one kernel, which stores h and rows[t]
Program fuse_update_stores(Program program);

}  // namespace detc
