#include <doctest/doctest.h>

#include <limits>

#include "ranged_fixture.h"
#include "support/error.h"
#include "support/files.h"
#include "support/sha256.h"

namespace detc::test {
namespace {

void check_plan_refused(const std::function<void(Plan&)>& spoil, const std::string& part) {
  TestBundle bundle;
  spoil(bundle.plan());
  bundle.write();
  check_refusal([&] { bundle.load(); }, part);
}

void check_manifest_refused(const std::function<void(Manifest&)>& spoil, const std::string& part) {
  TestBundle bundle;
  spoil(bundle.manifest);
  bundle.write();
  check_refusal([&] { bundle.load(); }, part);
}

void check_text_refused(const std::string& from, const std::string& to, const std::string& part) {
  const TestBundle bundle;
  write_file(bundle.folder / kManifestFile, replaced(serialize(bundle.manifest), from, to));
  check_refusal([&] { bundle.load(); }, part);
}

TEST_CASE("a manifest survives writing and reading") {
  TestBundle bundle;
  Manifest& manifest = bundle.manifest;
  manifest.name = "naïve \"name\"\n\\";
  manifest.weight_hashes = {{"a/b.safetensors", "00"}};
  manifest.half = "bf16";
  manifest.cubins = {{"sm_90", {"sm_80", "a.cubin"}}};
  bundle.plan().launches[0].nodes = {"x\ty", "日本"};
  bundle.plan().launches[0].flops = int64_t{1} << 60;
  const ValueRange ranges[] = {{-0x1p63L, 0x1p64L},
                               {0x1p63L + 1, 0x1p64L - 1},
                               {-0.1, 1e300},
                               {0, std::numeric_limits<long double>::infinity()}};
  for (const ValueRange& range : ranges) {
    manifest.variants[0].inputs[0].range = range;
    const std::string text = serialize(manifest);
    check_manifest_hash(text);
    const Manifest read = parse_manifest(text);
    CHECK(serialize(read) == text);
    CHECK(read.name == manifest.name);
    CHECK(read.half == "bf16");
    CHECK(read.cubins.at("sm_90").file == "a.cubin");
    CHECK((read.variants[0].inputs[0].range == range));
    CHECK((read.variants[0].outputs[1].alias == "state"));
  }
}

TEST_CASE("ranges, formulas and independence survive writing and reading") {
  RangedBundle bundle;
  Variant& variant = bundle.manifest.variants[0];
  const FormulaRange range{-3, Formula::parse("'past' + seq")};
  variant.inputs[0].range_formulas = range;
  variant.inputs[0].index_extent = Formula::parse("seq");
  variant.inputs[1].index_extent = 12;
  variant.checks = {{"ids", DType::I64, -3, 300, range}};
  variant.independence = {{"past", std::nullopt}, {"seq", Mixing{"a\"b", "it sums"}}};
  const std::string text = serialize(bundle.manifest);
  const Manifest manifest = parse_manifest(text);
  CHECK(serialize(manifest) == text);
  CHECK(text.find(R"("index_extent": 12})") != std::string::npos);
  const Variant& read = manifest.variants[0];
  CHECK((read.ranges == variant.ranges));
  CHECK((read.requirements == variant.requirements));
  CHECK((read.independence == variant.independence));
  CHECK((read.checks == variant.checks));
  CHECK((read.inputs[0].range_formulas == range));
  CHECK((read.inputs[0].index_extent == variant.inputs[0].index_extent));
  CHECK((read.outputs[0].sizes == variant.outputs[0].sizes));
  const Launch& launch = read.targets.at("sm_80").launches[2];
  CHECK((launch.sizes == std::vector<std::string>{"past", "seq"}));
  CHECK((launch.task_formula == bundle.plan().launches[2].task_formula));
}

TEST_CASE("a manifest without ranges has none of their fields") {
  TestBundle bundle;
  bundle.manifest.variants[0].independence = {{"n", std::nullopt}};
  const std::string text = serialize(bundle.manifest);
  for (const char* field : {"range", "requires", "sizes", "formula", "features"}) {
    CHECK_MESSAGE(text.find(field) == std::string::npos, field);
  }
  CHECK(format_needed(parse_manifest(text)) == kBundleFormat);
}

TEST_CASE("damaged ranges and formulas are refused, with their place") {
  const RangedBundle bundle;
  const auto check = [&](const std::string& from, const std::string& to, const std::string& part) {
    write_file(bundle.folder / kManifestFile, replaced(serialize(bundle.manifest), from, to));
    check_refusal([&] { bundle.load(); }, part);
  };
  check("[0, 200]", "[201, 200]", "/ranges/past: expected [low, high]");
  check("[0, 200]", "[-1, 200]", "/ranges/past/0: expected an integer");
  check("[0, 200]", "[200]", "/ranges/past: expected [low, high]");
  check("seq <= 256", "seq <=", "/requires/0/holds: the formula");
  check(R"(["past"])", "[1.5]", "/inputs/0/sizes/0: expected an integer or a formula");
  check("min(9 - seq, 1)", std::string(100, '('), "/task_formula: a formula may nest at most");
  check(R"("inputs")", R"("independent": {"seq": false}, "inputs")", "/independent/seq: expected");
}

TEST_CASE("the names in formulas, and the numbers of sizes, are checked") {
  const auto check = [](const std::function<void(Variant&)>& spoil, const std::string& part) {
    RangedBundle bundle;
    spoil(bundle.manifest.variants[0]);
    bundle.write();
    check_refusal([&] { bundle.load(); }, part);
  };
  const Formula other = Formula::parse("seq + layer");
  const char* unknown = R"("layer" is not among the variant's ranges)";
  check([&](Variant& v) { v.inputs[0].sizes = {other}; }, unknown);
  check([&](Variant& v) { v.inputs[0].index_extent = other; }, unknown);
  check([&](Variant& v) { v.inputs[0].range_formulas = {0, other}; }, unknown);
  check([&](Variant& v) { v.requirements[0].holds = other; }, unknown);
  check([&](Variant& v) { v.targets["sm_80"].launches[0].task_formula = other; }, unknown);
  check([&](Variant& v) { v.targets["sm_80"].launches[0].sizes = {"layer"}; }, unknown);
  check([](Variant& v) { v.outputs[0].sizes.emplace_back(1); }, "needs a size for each axis");
  check([](Variant& v) { v.dims["seq"] = 3; }, "both fixed and a range");
  check([](Variant& v) { v.ranges["more"] = {0, 1}; }, "its dimensions");
  check_manifest_refused([](Manifest& m) { m.variants[0].ranges["k"] = {0, 1}; }, "the features");
}

TEST_CASE("a manifest's second line is the hash of the others") {
  const std::string text = serialize(TestBundle().manifest);
  const size_t third_line = text.find('\n', 2) + 1;
  CHECK(text.substr(0, third_line) ==
        cat("{\n  \"sha256\": \"", sha256_hex("{\n" + text.substr(third_line)), "\",\n"));
}

TEST_CASE("damaged text is refused, with its place") {
  check_text_refused(R"("format": 1)", R"("format": 2)", "format version 2");
  check_text_refused(R"("numerics": 1)", R"("numerics": 7)", "numerics version 7");
  check_text_refused(R"("portable")", R"("sm130")", "portable, sm80, sm90");
  check_text_refused(R"("name")", R"("half": "f8", "name")", "/half: expected f16 or bf16");
  check_text_refused(R"("tasks": 4)", R"("tasks": 3)", "does not match its SHA-256");
  check_text_refused(R"("tasks": 4)", R"("tasks": -4)", "/launches/0/tasks: expected an integer");
  check_text_refused(R"("tasks": 4)", R"("tasks": 1e999)", "is not JSON");
  check_text_refused(R"("stream": 0)", R"("stream": 4294967296)", "expected an integer");
  check_text_refused(R"("kernel")", R"("colonel")", R"("kernel" is missing)");
  check_text_refused(R"("rrw")", R"("rw")", "an r or a w for each");
  check_text_refused(R"("f32")", R"("f8")", "unknown dtype");
  check_text_refused(R"("arena",)", R"("heap",)", "unknown space");
  check_text_refused("{\n", "{\r\n", "CRLF");
  check_text_refused("\n}\n", "", "truncated");
  check_text_refused(R"("name": "")",
                     cat(R"("name": )", std::string(100000, '['), std::string(100000, ']')),
                     "/name: expected a string");
}

TEST_CASE("every offset, size and index is checked") {
  check_plan_refused([](Plan& p) { p.arena_bytes -= 1; }, "/buffers/7: 1024 bytes at offset 2048");
  check_plan_refused([](Plan& p) { p.arena_bytes = INT64_MAX; }, "too large");
  check_plan_refused([](Plan& p) { p.buffers[5].offset = INT64_MAX - 255; }, "do not fit");
  check_plan_refused([](Plan& p) { p.buffers[5].offset = 4; }, "not a multiple of 256");
  check_plan_refused([](Plan& p) { p.buffers[4].offset = 4096; }, "4352 bytes of constant");
  check_plan_refused([](Plan& p) { p.buffers[0].bytes += 4; }, "1024 bytes of input");
  check_plan_refused([](Plan& p) { p.buffers[0].offset = 256; }, "has no offset");
  check_plan_refused([](Plan& p) { p.buffers[2].index = 3; }, "no output 3");
  check_plan_refused([](Plan& p) { p.streams = 0; }, "streams must be");
  check_plan_refused([](Plan& p) { p.launches[0].stream = 3; }, "no stream 3");
  check_plan_refused([](Plan& p) { p.launches[2].waits = {2}; }, "not an earlier one");
  check_plan_refused([](Plan& p) { p.launches[0].tasks = 0; }, "tasks must be");
  check_plan_refused([](Plan& p) { p.launches[0].tasks = int64_t{1} << 31; }, "tasks must be");
  check_plan_refused([](Plan& p) { p.launches[0].threads = 1025; }, "threads must be");
  check_plan_refused([](Plan& p) { p.launches[0].scratch_bytes = INT64_MAX; }, "scratch_bytes");
  check_plan_refused([](Plan& p) { p.launches[0].arguments[0].buffer = 8; }, "no buffer 8");
  check_plan_refused([](Plan& p) { p.launches[0].arguments[0].writes = true; }, "read-only input");
  check_plan_refused([](Plan& p) { p.launches[0].arguments[1].writes = true; }, "read-only const");
}

TEST_CASE("signatures and targets are checked") {
  check_manifest_refused([](Manifest& m) { m.variants.clear(); }, "at least one variant");
  check_manifest_refused([](Manifest& m) { m.variants[1].dims.clear(); }, "its dimensions");
  check_manifest_refused([](Manifest& m) { m.variants[1].targets.erase("sm_80"); }, "its targets");
  check_manifest_refused([](Manifest& m) { m.variants[0].inputs[2].name = "x"; }, "two inputs");
  check_manifest_refused([](Manifest& m) { m.variants[0].outputs[1].alias = "z"; }, "the alias");
  check_manifest_refused([](Manifest& m) { m.variants[0].outputs[0].alias = "state"; },
                         "the alias");
  check_manifest_refused(
      [](Manifest& m) { m.variants[0].inputs[2].type.shape = {INT64_MAX, INT64_MAX}; },
      "too large");
}

TEST_CASE("cubins are checked") {
  const auto check = [](const char* architecture, const Cubin& cubin, const char* part) {
    check_manifest_refused([&](Manifest& m) { m.cubins[architecture] = cubin; }, part);
  };
  check("z80", {"sm_80", "cpu.so"}, "not a GPU architecture");
  check("sm_90", {"sm_86", "cpu.so"}, "not among the GPU targets");
  check("sm_90", {"sm_80", "../sm_90.cubin"}, "not among the hashed");
}

TEST_CASE("paths stay inside the bundle") {
  for (const char* name : {"../cpu.so", "/cpu.so", "sub/cpu.so", "..", ""}) {
    check_manifest_refused([&](Manifest& m) { m.file_hashes[name] = "00"; }, "bundle's own folder");
    check_manifest_refused([&](Manifest& m) { m.code["sm_80"] = name; }, "not among the hashed");
  }
}

TEST_CASE("missing and damaged files are refused") {
  const TestBundle bundle;
  check_refusal([&] { Bundle(bundle.folder / "absent"); }, "No such file");
  check_refusal([&] { Bundle(bundle.folder / "cpu.so"); }, "not a bundle");
  for (const auto& [name, bytes] : bundle.files) {
    write_file(bundle.folder / name, bytes.substr(1));
    check_refusal([&] { bundle.load(); }, cat(name, ": the file does not match"));
    std::filesystem::remove(bundle.folder / name);
    check_refusal([&] { bundle.load(); }, cat(name, ": cannot read"));
    write_file(bundle.folder / name, bytes);
  }
  std::filesystem::remove(bundle.folder / kManifestFile);
  check_refusal([&] { bundle.load(); }, "has no manifest.json");
}

TEST_CASE("unhashed constants still have their size checked") {
  const TestBundle bundle;
  const detc_load_options options{.skip_constants_hash = 1};
  write_file(bundle.folder / kConstantsFile, std::string(4352, 'x'));
  CHECK(Bundle(bundle.folder, options).variant_count() == 3);
  write_file(bundle.folder / kConstantsFile, std::string(4351, 'x'));
  check_refusal([&] { Bundle(bundle.folder, options); }, "do not fit");
}

}  // namespace
}  // namespace detc::test
