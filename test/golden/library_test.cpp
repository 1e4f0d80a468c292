// This program links neither the optimiser nor LLVM.
#include <doctest/doctest.h>

#include "common/scratch_folder.h"
#include "golden/golden.h"
#include "support/error.h"

namespace detc::golden {
namespace {

namespace fs = std::filesystem;

struct Findings : MessageSink {
  void findings(const std::string& lines) override { text += lines; }

  std::string text;
};

struct Workspace {
  ScratchFolder folder;
  fs::path file = folder.path() / "golden.json";
  Findings sink;
  runner::SharedBundle bundle = runner::load_bundle(BUNDLE, sink);
};

TEST_CASE_FIXTURE(Workspace, "a changed output is a verdict, which an update accepts") {
  REQUIRE(record(bundle, file, {.inputs = {.seed = 1}}, sink).faults.empty());
  const std::string original = read_file(file);
  Golden edited = read_golden(file);
  edited.cases.at(0).outputs.begin()->second.hash.assign(64, '0');
  write_golden(file, edited);

  const Report report = check(bundle, file, {}, sink);
  CHECK(report.failures() == 1);
  CHECK(report.verdicts.at(0).outputs_changed);
  CHECK(sink.text == report.text());
  CHECK(read_file(file) != original);

  CHECK(check(bundle, file, {.update = true}, sink).obstacle().empty());
  CHECK(read_file(file) == original);
}

TEST_CASE_FIXTURE(Workspace, "an input that a check could not find again is not recorded") {
  const InputSpec& spec = bundle->manifest().variants[0].inputs.at(0);
  const RecordOptions options{.inputs = {.tensors = {{spec.name, Tensor(spec.type)}}, .seed = 1}};
  CHECK_THROWS_WITH_AS(record(bundle, file, options, sink), doctest::Contains("only in memory"),
                       Error);
  CHECK_FALSE(fs::exists(file));
}

}  // namespace
}  // namespace detc::golden
