#include "runtime/verify/verify.h"

#include "commands.h"
#include "console.h"
#include "messages/format.h"

namespace detc::cli {

Status execute(const VerifyFlags& flags) {
  const std::vector<Finding> findings = verify_bundle(flags.bundle);
  for (const Finding& finding : findings) print(finding, '\n');
  print(flags.bundle, ": ", findings.empty() ? "ok" : counted(findings.size(), "problem"), '\n');
  return findings.empty() ? Status::Success : Status::Difference;
}

}  // namespace detc::cli
