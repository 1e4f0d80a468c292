#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "golden/report.h"
#include "support/error.h"
#include "support/files.h"

namespace detc::cli {
namespace {

/// The cases with these names, or all if there are no names.
std::vector<GoldenCase> chosen_cases(const Golden& golden, const std::vector<std::string>& names) {
  std::vector<GoldenCase> chosen;
  std::vector<std::string> known;
  for (const GoldenCase& recorded : golden.cases) {
    known.push_back(recorded.name);
    if (names.empty() || std::ranges::count(names, recorded.name) > 0) chosen.push_back(recorded);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    fail("the golden file has no case ", quote(name), ", only ", names_text(known));
  }
  return chosen;
}

/// Accepts every verdict's recording, or none if one is missing.
Status update(const Recorder& recorder, Golden golden, Report& report) {
  if (!std::ranges::all_of(report.verdicts,
                           [](auto& each) { return each.recording.has_value(); })) {
    print(report.golden,
          ": not updated, because a case cannot run; record it again, or delete it\n");
    return Status::Difference;
  }
  const auto change = numerics_change(golden, recorder.manifest());
  if (change && report.verdicts.size() < golden.cases.size()) {
    fail("cannot update only some cases: ", *change);
  }
  golden.numerics = recorder.manifest().numerics;
  golden.profile = recorder.manifest().profile;
  for (Verdict& verdict : report.verdicts) {
    GoldenCase& recorded = *std::ranges::find(golden.cases, verdict.name, &GoldenCase::name);
    if (!recorded.tensors.empty()) recorder.keep_tensors(*verdict.recording);
    recorded = verdict.recording->summary;
  }
  write_golden(report.golden, golden);
  print(report.golden, ": updated\n");
  return Status::Success;
}

}  // namespace

Status execute(const GoldenCheckFlags& flags) {
  const Golden golden = read_golden(flags.golden);
  const std::vector<GoldenCase> cases = chosen_cases(golden, flags.case_names);
  Recorder recorder(flags.bundle, flags.device, flags.golden);
  Report report{flags.golden, placement_text(recorder.placement())};
  for (const GoldenCase& recorded : cases) {
    Verdict& verdict = report.verdicts.emplace_back(check_case(recorder, golden, recorded));
    const bool will_keep_tensors = flags.update && !recorded.tensors.empty();
    if (verdict.recording && !will_keep_tensors) verdict.recording->outputs.clear();
  }

  print(report.text());
  if (!flags.junit.empty()) write_file_atomically(flags.junit, report.junit());
  if (!flags.markdown.empty()) write_file_atomically(flags.markdown, report.markdown());
  if (flags.update) return update(recorder, golden, report);
  if (report.failures() == 0) return Status::Success;
  print("If the new outputs are right, accept them with --update.\n");
  return Status::Difference;
}

}  // namespace detc::cli
