#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "golden/report.h"
#include "golden/storage.h"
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

void check_report_path(const std::string& report, const std::string& golden) {
  std::error_code absent;
  if (std::filesystem::equivalent(report, golden, absent)) {
    fail("the report ", quote(report), " would replace the golden file");
  }
}

/// Why the verdict's outputs cannot be accepted, or null.
const char* obstacle(const Verdict& verdict) {
  if (!verdict.recording) return "a case cannot run; record it again, or delete it";
  if (verdict.devices_disagree) return "two devices disagree, so one of them is wrong";
  return nullptr;
}

/// Puts a run in the place of its recorded case. An update adds no taps to a case without any, and
/// drops a case's taps only if they may be stale.
void accept(const Verdict& verdict, Recording now, GoldenCase& recorded,
            GoldenWriter::TensorsByCase& tensors) {
  if (recorded.taps.empty()) {
    now.summary.taps.clear();
    std::erase_if(now.outputs, [&](const NamedTensor& each) {
      return !now.summary.outputs.contains(each.name);
    });
  } else if (now.summary.taps.empty()) {
    if (verdict.passed() && verdict.changes.empty()) return;
    warn("the case ", quote(recorded.name), " loses its taps, because the bundle has none");
  }
  if (!recorded.tensors.empty()) tensors[recorded.name] = std::move(now.outputs);
  recorded = std::move(now.summary);
}

/// Accepts every verdict's recording, or none.
Status update(const Recorder& recorder, const GoldenWriter& writer, Golden golden,
              const Report& report) {
  for (const Verdict& verdict : report.verdicts) {
    if (const char* reason = obstacle(verdict)) {
      print(report.golden, ": not updated, because ", reason, '\n');
      return Status::Difference;
    }
  }
  const auto change = numerics_change(golden, recorder);
  if (change && report.verdicts.size() < golden.cases.size()) {
    fail("cannot update only some cases: ", *change);
  }
  writer.finish_interrupted_write(golden);
  golden.numerics = recorder.numerics();
  GoldenWriter::TensorsByCase tensors;
  for (const Verdict& verdict : report.verdicts) {
    GoldenCase& recorded = *std::ranges::find(golden.cases, verdict.name, &GoldenCase::name);
    if (verdict.recording) accept(verdict, *verdict.recording, recorded, tensors);
  }
  writer.write(golden, tensors);
  print(report.golden, ": updated\n");
  return Status::Success;
}

}  // namespace

Status execute(const GoldenCheckFlags& flags) {
  for (const std::string& report : {flags.junit, flags.markdown}) {
    check_report_path(report, flags.golden);
  }
  std::optional<GoldenWriter> writer;
  if (flags.update) writer.emplace(flags.golden);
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
  if (writer) return update(recorder, *writer, golden, report);
  if (report.failures() == 0) return Status::Success;
  if (std::ranges::none_of(report.verdicts, obstacle)) {
    print("If the new outputs are right, accept them with --update.\n");
  }
  return Status::Difference;
}

}  // namespace detc::cli
