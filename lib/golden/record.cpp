#include <algorithm>

#include "golden/draws.h"
#include "golden/golden.h"
#include "golden/storage.h"
#include "golden/verdict.h"
#include "runner/outputs.h"
#include "support/error.h"
#include "support/staging.h"
#include "tensor/element.h"

namespace detc::golden {
namespace {

/// Draws each index from its whole table, or from as much of it as passes the graph's checks.
Recording record_case(Recorder& recorder, runner::VariantInputs& arguments,
                      const RecordOptions& options) {
  for (const auto& [name, ends] : options.ranges) {
    runner::input_names(recorder.manifest()).require(name);
  }
  const Variant& variant = recorder.manifest().variants[arguments.variant];
  const DrawRanges given = settle_ranges(options.ranges, variant, arguments.inputs);
  DrawRanges whole = index_ranges(variant, arguments.inputs);
  std::erase_if(whole, [&](const auto& range) { return given.contains(range.first); });

  Recording recording;
  const auto record_with = [&](DrawRanges ranges) {
    ranges.insert(given.begin(), given.end());
    if (options.inputs.seed) redraw(arguments, ranges, *options.inputs.seed);
    recording = recorder.record(options.case_name, arguments, options.inputs.seed, ranges);
  };
  const auto passes = [&](const DrawRanges& ranges) {
    try {
      record_with(ranges);
      return true;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::System) throw;
      return false;
    }
  };
  if (!whole.empty() && passes(whole)) return recording;

  const DrawRanges ranges = whole.empty() ? whole : narrowed(whole, passes);
  runner::blaming_draws(arguments.inputs, [&] { record_with(ranges); });
  for (const auto& [name, range] : ranges) {
    if (range == whole.at(name)) continue;
    recorder.sink().warn("input ", quote(name), " is drawn from [0, ", number_text(range.high),
                         "), because [0, ", number_text(whole.at(name).high),
                         ") fails a check of the model; --range chooses another range");
  }
  return recording;
}

}  // namespace

RecordResult record(const runner::BundleOrFolder& bundle, const std::filesystem::path& file,
                    const RecordOptions& options, MessageSink& sink) {
  namespace fs = std::filesystem;
  if (!options.inputs.tensors.empty()) {
    fail("a golden case cannot keep the input ", quote(options.inputs.tensors.begin()->first),
         ", which is only in memory\n  hint: save it, and give its file");
  }
  const GoldenWriter writer(file);
  Golden golden;
  if (!is_stream(file) && fs::is_regular_file(file) && !fs::is_empty(file)) {
    golden = read_golden(file);
  }
  const Golden before = golden;
  bool full = options.full;
  const auto replaced = std::ranges::find(golden.cases, options.case_name, &GoldenCase::name);
  if (replaced != golden.cases.end()) {
    full = full || !replaced->tensors.empty();
    golden.cases.erase(replaced);
  }

  Recorder recorder(runner::load_bundle(bundle, sink), options.device, file, sink);
  if (const auto change = numerics_change(golden, recorder); change && !golden.cases.empty()) {
    fail("cannot add a case: ", *change,
         "\n  hint: give each its own golden file, or move all cases over with `golden check "
         "--update`");
  }
  golden.numerics = recorder.numerics();

  runner::VariantInputs arguments =
      runner::prepare_inputs(recorder.manifest(), options.inputs, sink);
  OutputGuard guard = recorder.guard();
  runner::guard_inputs(guard, options.inputs);
  guard.writes(file, OutputFormat::Golden);
  if (full) writer.guard_tensors(guard, options.case_name);

  const Variant& variant = recorder.manifest().variants[arguments.variant];
  const Recording recording = record_case(recorder, arguments, options);
  RecordResult result{recording.summary, recording.faults, recorder.placement()};
  if (!result.faults.empty()) return result;
  runner::warn_of_new_nans(arguments.inputs, variant.outputs, recording.outputs, sink);
  if (!recording.all_nan.empty() && !options.allow_nan) fail(all_nan_text(recording.all_nan));
  for (const std::string& line : recording.blind_spots) sink.warning(line);
  golden.cases.push_back(recording.summary);
  GoldenWriter::TensorsByCase tensors;
  if (full) tensors[options.case_name] = recording.outputs;
  writer.finish_interrupted_write(before);
  writer.write(golden, tensors);
  return result;
}

}  // namespace detc::golden
