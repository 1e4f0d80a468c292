#pragma once

#include <string>
#include <vector>

#include "golden/verdict.h"

namespace detc::golden {

/// The outcome of a check.
struct Report {
  std::string golden;
  std::string device;
  std::vector<Verdict> verdicts;

  int64_t failures() const;
  /// Why the runs cannot be accepted by an update. Else empty.
  std::string obstacle() const;
  /// Whether some weights have changed, and no outputs.
  bool only_weights_changed() const;

  std::string text() const;
  std::string junit() const;
  std::string markdown() const;
};

}  // namespace detc::golden
