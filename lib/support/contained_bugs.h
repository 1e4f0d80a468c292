#pragma once

namespace detc {

/// While one lives, a broken invariant on its thread throws an `Error` and does not abort. It is
/// only for work whose result is advice, and of which nothing else is kept.
class ContainedBugs {
 public:
  ContainedBugs();
  ContainedBugs(const ContainedBugs&) = delete;
  ContainedBugs& operator=(const ContainedBugs&) = delete;
  ~ContainedBugs();
};

}  // namespace detc
