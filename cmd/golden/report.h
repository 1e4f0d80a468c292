#pragma once

#include <string>
#include <vector>

#include "golden/check.h"

namespace detc::cli {

/// The outcome of `detc golden check`.
struct Report {
  std::string golden;
  std::string device;
  std::vector<Verdict> verdicts;

  int64_t failures() const;

  std::string text() const;
  std::string junit() const;
  std::string markdown() const;
};

}  // namespace detc::cli
