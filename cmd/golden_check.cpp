#include <algorithm>

#include "commands.h"
#include "common/format.h"
#include "common/log.h"
#include "common/outputs.h"
#include "golden/report.h"
#include "golden/storage.h"
#include "support/error.h"
#include "support/staging.h"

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

void guard_outputs(const GoldenCheckFlags& flags, const Recorder& recorder, const Golden& golden,
                   const std::vector<GoldenCase>& cases,
                   const std::optional<GoldenWriter>& writer) {
  OutputGuard guard;
  guard.reads_bundle(flags.bundle, recorder.manifest());
  for (const GoldenCase& recorded : golden.cases) {
    for (const auto& [name, input] : recorded.inputs) {
      guard.reads(recorder.resolve(input.file), cat("an input of the case ", quote(recorded.name)));
    }
  }
  if (writer) {
    guard.writes(flags.golden, OutputFormat::Golden);
    for (const GoldenCase& recorded : cases) {
      if (!recorded.tensors.empty()) writer->guard_tensors(guard, recorded.name);
    }
  }
  guard.reads(flags.golden, "the golden file");
  if (!flags.junit.empty()) guard.writes(flags.junit, OutputFormat::Junit);
  if (!flags.markdown.empty()) guard.writes(flags.markdown, OutputFormat::Markdown);
}

/// An output that was recorded as all NaN has been allowed already.
void refuse_new_nan_outputs(Verdict& verdict, const GoldenCase& recorded) {
  if (!verdict.recording || !verdict.obstacle.empty()) return;
  for (const std::string& name : verdict.recording->all_nan) {
    const auto then = recorded.outputs.find(name);
    const std::string& hash = verdict.recording->summary.outputs.at(name).hash;
    if (then != recorded.outputs.end() && then->second.hash == hash) continue;
    verdict.obstacle = cat("in the case ", quote(recorded.name), ' ', all_nan_text({name}));
  }
}

/// After a blank line, so that it continues no paragraph or table.
void append_markdown(const std::filesystem::path& file, const std::string& text) {
  std::error_code absent;
  const bool follows =
      std::filesystem::is_regular_file(file, absent) && !std::filesystem::is_empty(file, absent);
  append_to_file(file, cat(follows ? "\n\n" : "", text, '\n'));
}

/// Puts a run in the place of its recorded case. An update adds no taps to a case without any, and
/// drops a case's taps only if they may be stale.
void accept(const Verdict& verdict, Recording now, GoldenCase& recorded,
            GoldenWriter::TensorsByCase& tensors) {
  for (const std::string& line : now.blind_draws) warn("case ", quote(recorded.name), ": ", line);
  // A bundle without hashes of tensors gives no reason to forget those of a case that it passes.
  if (!now.summary.weights && verdict.passed()) now.summary.weights = recorded.weights;
  recorded.weights = now.summary.weights;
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
              const Report& report, const Commentary& say) {
  for (const Verdict& verdict : report.verdicts) {
    if (!verdict.obstacle.empty()) {
      say(report.golden, ": not updated, because ", verdict.obstacle, '\n');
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
  say(report.golden, ": updated\n");
  return Status::Success;
}

}  // namespace

Status execute(const GoldenCheckFlags& flags) {
  std::optional<GoldenWriter> writer;
  if (flags.update) writer.emplace(flags.golden);
  const Golden golden = read_golden(flags.golden);
  const std::vector<GoldenCase> cases = chosen_cases(golden, flags.case_names);
  Recorder recorder(flags.bundle, flags.device, flags.golden);
  guard_outputs(flags, recorder, golden, cases, writer);
  Report report{flags.golden, placement_text(recorder.placement())};
  for (const GoldenCase& recorded : cases) {
    Verdict& verdict = report.verdicts.emplace_back(check_case(recorder, golden, recorded));
    if (!flags.allow_nan) refuse_new_nan_outputs(verdict, recorded);
    const bool will_keep_tensors = flags.update && !recorded.tensors.empty();
    if (verdict.recording && !will_keep_tensors) verdict.recording->outputs.clear();
  }

  fail_unnoticed_weights(report.verdicts, cases.size() == golden.cases.size());

  const Commentary say(flags.junit);
  say(report.text());
  if (!flags.junit.empty()) write_file_atomically(flags.junit, report.junit());
  if (!flags.markdown.empty()) append_markdown(flags.markdown, report.markdown());
  if (writer) return update(recorder, *writer, golden, report, say);
  if (report.failures() == 0) return Status::Success;
  if (std::ranges::all_of(report.verdicts, &std::string::empty, &Verdict::obstacle)) {
    const bool only_weights = std::ranges::none_of(report.verdicts, &Verdict::outputs_changed) &&
                              std::ranges::any_of(report.verdicts, &Verdict::weights_changed);
    say("If the new ", only_weights ? "weights" : "outputs",
        " are right, accept them with --update.\n");
  }
  return Status::Difference;
}

}  // namespace detc::cli
