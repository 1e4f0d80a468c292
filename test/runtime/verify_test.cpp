#include "runtime/verify/verify.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "ranged_fixture.h"
#include "runtime/verify/ordering.h"
#include "runtime/verify/ptx_audit.h"
#include "support/files.h"
#include "support/text.h"

namespace detc::test {
namespace {

void check_findings(const TestBundle& bundle, const std::vector<std::string>& parts) {
  const std::vector<Finding> findings = verify_bundle(bundle.folder);
  const std::string report = join(findings, "\n");
  INFO(report);
  CHECK(findings.size() == parts.size());
  for (const std::string& part : parts) CHECK_MESSAGE(report.find(part) != std::string::npos, part);
}

TEST_CASE("a sound bundle has no findings") { check_findings(TestBundle(), {}); }

TEST_CASE("a ranged bundle is tried at those ends of its ranges that meet its requirements") {
  RangedBundle bundle;
  check_findings(bundle, {});
  bundle.plan().launches[3].tasks = 3;
  bundle.plan(bundle.cpu_target).launches[2].waits.clear();
  bundle.manifest.variants[1].outputs[0].sizes = {Formula::parse("seq - past")};
  bundle.write();
  check_findings(bundle, {R"(/0/targets/sm_80: at past=200, seq=1, launch 3 ("shift") has 4 tasks)",
                          "unordered conflict",
                          R"(/1/targets/sm_80: at past=50, seq=1, axis 0 of output "all")",
                          cat("/1/targets/", bundle.cpu_target, ": at past=50")});
}

TEST_CASE("verification goes on after a failed hash") {
  TestBundle bundle;
  const std::string manifest = serialize(bundle.manifest);
  write_file(bundle.folder / kManifestFile, replaced(manifest, "\"waits\": [1]", "\"waits\": []"));
  write_file(bundle.folder / "sm_80.ptx", replaced(bundle.files["sm_80.ptx"], "add.rn", "add"));
  std::filesystem::remove(bundle.folder / kConstantsFile);
  const char* race = R"(launch 2 ("sum", stream 0) reads buffer 6 (arena), and no wait puts )"
                     R"(it after launch 1 ("sum", stream 1), which writes)";
  check_findings(bundle, {"the manifest does not match", "sm_80.ptx: the file does not match",
                          "constants.bin: cannot read",
                          R"(sm_80.ptx:25: in kernel "sum", add.f32 has no rounding mode)", race});
}

TEST_CASE("a broken plan is reported, and the others are still checked") {
  TestBundle bundle;
  bundle.plan().launches[0].arguments[0].buffer = 99;
  bundle.plan().launches[1].kernel = "absent";
  bundle.plan(bundle.cpu_target).launches[3].waits.clear();
  bundle.write();
  check_findings(bundle, {"no buffer 99", R"(no kernel "absent")", "unordered conflict"});
  write_file(bundle.folder / kManifestFile, "{");
  check_findings(bundle, {"does not match", "truncated"});
}

TEST_CASE("an output conflicts with the readers of its alias") {
  TestBundle bundle;
  bundle.plan().launches[0].arguments[0].buffer = 1;
  bundle.write();
  check_findings(bundle, {R"(launch 4 ("sum", stream 2) writes buffer 3 (output))"});
}

TEST_CASE("the checks conflict with one another, and with no other buffer") {
  TestBundle bundle;
  bundle.add_checks();
  check_findings(bundle, {});
  std::vector<Launch>& launches = bundle.plan().launches;
  launches.push_back(launches.back());
  launches.back().stream = 0;
  bundle.write();
  check_findings(bundle, {R"(launch 6 ("note", stream 0) writes buffer 9 (checks))"});
}

TEST_CASE("the audit finds each instruction whose result is open") {
  for (const std::string line :
       {"atom.global.add.f32 %f1, [%rd1], %f2;", "red.add.noftz.bf16x2 [%rd1], %r1;",
        "atom.shared::cta.add.f64 %fd1, [a], %fd2;", "red.global.v2.f32.add [a], {%f1, %f2};",
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [a], [b], 16;",
        "ex2.approx.f32 %f1, %f2;", "div.full.f32 %f1, %f2, %f3;", "setp.lt.ftz.f32 %p1, %f1, %f2;",
        "@!%p1 mul.f32 %f1, %f2, %f3;", "@%p1\tsub.f64 %fd1, %fd2, %fd3;", "mad.f32 a, b, c, d;",
        "{add.f16x2 %r1, %r2, %r3;}", "$L1:add.sat.f32 a, b, c;", "ret;mul.f32x2 a, b, c;",
        "add /* .rn */ .bf16 a, b, c;", ".loc 1 2 3\nadd.f32 a, b, c;",
        ".pragma \"//\"; add.f32 a, b, c;"}) {
    CHECK_MESSAGE(audit_ptx(line).findings.size() == 1, line);
  }
}

TEST_CASE("the audit passes exact instructions, comments and names") {
  for (const std::string line :
       {"atom.global.add.u32 %r1, [a], 1;", "add.rn.f32 a, b, c;", "mul.rz.f64 a, b, c;",
        "fma.rn.bf16x2 a, b, c, d;", "mad.lo.s32 a, b, c, d;", "mul.wide.u32 a, b, c;",
        "max.NaN.f32 a, b, c;", "// add.f32 a, b, c;", "/* x\n rcp.approx.f32 a, b; */",
        ".file 1 \"add.f32\"", ".reg .f32 add, mul;", "ld.param.f32 %f1, [add_approx_ftz];",
        "bar.red.popc.u32 a, 0, p;", "/* open", "\"open"}) {
    CHECK_MESSAGE(audit_ptx(line).findings.empty(), line);
  }
}

Plan random_plan(std::mt19937& random) {
  Plan plan{.arena_bytes = 16, .streams = 3};
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int i = 0; i < 6; ++i) plan.buffers.push_back({Space::Arena, 0, below(12), below(5)});
  for (int64_t index = 0; index < 7; ++index) {
    Launch launch{.arguments = {{below(6)}, {below(6), below(2) == 0}}, .stream = int(below(3))};
    for (int64_t i = index > 0 ? below(4) : 0; i > 0; --i) launch.waits.push_back(below(index));
    plan.launches.push_back(launch);
  }
  return plan;
}

bool is_ordered(const Plan& plan, int64_t earlier, int64_t later) {
  for (int64_t step = earlier; step < later; ++step) {
    const bool direct = plan.launches[step].stream == plan.launches[later].stream ||
                        std::ranges::count(plan.launches[later].waits, step) > 0;
    if (direct && (step == earlier || is_ordered(plan, earlier, step))) return true;
  }
  return false;
}

bool is_race(const Plan& plan, int64_t earlier, int64_t later) {
  for (const Argument& first : plan.launches[earlier].arguments) {
    for (const Argument& second : plan.launches[later].arguments) {
      const Buffer& a = plan.buffers[first.buffer];
      const Buffer& b = plan.buffers[second.buffer];
      const bool overlap =
          std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
      if (overlap && (first.writes || second.writes)) return !is_ordered(plan, earlier, later);
    }
  }
  return false;
}

TEST_CASE("races are found exactly where comparing all pairs finds some") {
  std::mt19937 random(1);
  int racy_plans = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Plan plan = random_plan(random);
    bool any = false;
    for (int64_t later = 0; later < std::ssize(plan.launches); ++later) {
      for (int64_t earlier = 0; earlier < later; ++earlier) any |= is_race(plan, earlier, later);
    }
    const std::vector<Race> races = find_races({}, plan);
    REQUIRE(races.empty() == !any);
    for (const Race& race : races) REQUIRE(is_race(plan, race.earlier, race.later));
    racy_plans += any;
  }
  CHECK(racy_plans > 200);
  CHECK(racy_plans < 1800);
}

TEST_CASE("one missing wait is found among 20,000 launches") {
  Plan plan{.arena_bytes = 512, .streams = 4};
  plan.buffers = {{Space::Arena, 0, 0, 256}, {Space::Arena, 0, 256, 256}};
  for (int i = 0; i < 20000; ++i) {
    plan.launches.push_back({.arguments = {{i % 2}, {1 - i % 2, true}}, .stream = i % 4});
    if (i > 0) plan.launches.back().waits = {i - 1};
  }
  CHECK(find_races({}, plan).empty());
  plan.launches[12345].waits.clear();
  const std::vector<Race> races = find_races({}, plan);
  REQUIRE(!races.empty());
  CHECK(races[0].earlier == 12344);
  CHECK(races[0].later == 12345);
}

}  // namespace
}  // namespace detc::test
