#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "bundle/manifest_checks.h"
#include "fixture.h"
#include "runtime/verify/lifetimes.h"
#include "runtime/verify/verify.h"
#include "support/text.h"

// What loading and `verify` make of plans with steps. None of them is run.
namespace detc::test {
namespace {

Formula formula(const char* text) { return Formula::parse(text); }

enum : int64_t { kX, kY, kState, kHoisted, kTemporary, kFlag, kRows, kJoined, kBuffers };

/// A sound manifest, and the parts of it that tests spoil.
struct Sample {
  Sample() {
    manifest.features = {kControlFeature, kRangesFeature};
    manifest.format = format_needed(manifest);
    manifest.code = {{"sm_80", "a.ptx"}};
    manifest.file_hashes = {{"a.ptx", "00"}};
    Variant& own = manifest.variants.emplace_back();
    own.ranges = {{"n", {1, 8}}};
    own.found = {{"turn", {{0, 7}, "the turn"}},
                 {"again", {{0, 1}, "the condition"}},
                 {"flag", {{0, 1}, "a flag"}},
                 {"size", {{1, 8}, "axis 0 of \"y\"", "y.0"}}};
    own.inputs = {{"x", {DType::F32, {8}}}};
    own.outputs = {{.name = "y", .type = {DType::F32, {8}}, .sizes = {formula("size")}}};
    Plan& whole = own.targets["sm_80"] = {.arena_bytes = kBuffers * 256, .streams = 2};
    whole.buffers = {{Space::Input, 0, 0, 32}, {Space::Output, 0, 0, 32}};
    for (int64_t i = kState; i < kBuffers; ++i)
      whole.buffers.push_back({Space::Arena, 0, i * 256, 32});
    whole.launches = {
        {"start", {}, {{kX}, {kState, true}}},
        {"hoisted", {}, {{kX}, {kHoisted, true}}, 1},
        {"product", {}, {{kState}, {kHoisted}, {kTemporary, true}}},
        {"update", {}, {{kTemporary}, {kState, true}}},
        {.kernel = "stack", .arguments = {{kRows}, {kState}, {kRows, true}}, .sizes = {"turn"}},
        {"test", {}, {{kState}, {kFlag, true}}, 1, {3}},
        {"then", {}, {{kRows}, {kJoined, true}}},
        {"else", {}, {{kX}, {kJoined, true}}, 1},
        {.kernel = "finish",
         .arguments = {{kJoined}, {kY, true}},
         .tasks = 4,
         .sizes = {"size"},
         .task_formula = formula("(size + n) // 4")}};
    const auto set = [](const char* dim, const char* size) {
      return PlanStep{step::Set{{{dim, formula(size)}}}};
    };
    whole.steps = {
        {step::Stage{0, 1}},
        set("again", "1"),
        {step::Loop{"loop",
                    "turn",
                    formula("n"),
                    formula("again"),
                    true,
                    {{step::Stage{1, 2}}},
                    {{step::Stage{2, 6}}, {step::Measure{"flag", kFlag}}, set("again", "flag")}}},
        {Requirement{formula("again <= n"), "y", "it is \"late\""}},
        {step::If{"choice",
                  formula("again"),
                  {{step::Stage{6, 7}}, set("size", "n")},
                  {{step::Stage{7, 7}}, {step::Stage{7, 8}}, set("size", "8")}}},
        {step::Stage{8, 9}}};
  }

  Variant& variant() { return manifest.variants[0]; }
  Plan& plan() { return variant().targets.at("sm_80"); }
  step::Loop& loop() { return std::get<step::Loop>(plan().steps[2].action); }
  step::If& branch() { return std::get<step::If>(plan().steps[4].action); }
  void move(int64_t buffer, int64_t onto) { plan().buffers[buffer].offset = onto * 256; }

  Manifest manifest;
};

using Spoil = std::function<void(Sample&)>;

void check_says(const std::vector<Finding>& findings, const std::string& part) {
  const std::string report = join(findings, "\n");
  INFO(report, "\nshould say: ", part);
  CHECK((part.empty() ? report.empty() : report.find(part) != std::string::npos));
}

void check_loading(const Spoil& spoil, const std::string& part) {
  Sample sample;
  spoil(sample);
  check_says(check_manifest(parse_manifest(serialize(sample.manifest)), 0), part);
}

void check_verifying(const Spoil& spoil, const std::string& part) {
  Sample sample;
  spoil(sample);
  REQUIRE(join(check_manifest(sample.manifest, 0)) == "");
  check_says(verify_plan(sample.variant(), sample.plan()), part);
}

TEST_CASE("steps and found dimensions survive writing and reading") {
  Sample sample;
  const std::string text = serialize(sample.manifest);
  Sample read;
  read.manifest = parse_manifest(text);
  CHECK(serialize(read.manifest) == text);
  CHECK((read.variant().found == sample.variant().found));
  CHECK(read.loop().ends_on_data);
  CHECK(read.loop().count.text() == "n");
  CHECK(read.loop().head.size() == 1);
  CHECK(std::get<step::Stage>(read.branch().otherwise[1].action).last == 8);
  for (const char* field : {"steps", "found"}) {
    CHECK(serialize(TestBundle().manifest).find(field) == std::string::npos);
  }
}

TEST_CASE("damaged steps are refused, with their place, however deep they are") {
  const std::string text = serialize(Sample().manifest);
  const auto check = [&](const std::string& from, const std::string& to, const std::string& part) {
    check_refusal([&] { parse_manifest(replaced(text, from, to)); }, part);
  };
  check(R"("measure")", R"("guess")", R"(/steps/2/body/1: error: unknown kind of step "guess")");
  check(R"("first": 0)", R"("first": -1)", "/steps/0/first: error: expected an integer");
  check(R"("else": )", R"("other": )", R"(/steps/4: error: "else" is missing)");
  check("[0, 7]", "[7, 0]", "/found/turn/range: error: expected [low, high]");

  const auto nested = [&](int depth) {
    std::string opening, closing;
    for (int i = 0; i < depth; ++i) {
      opening += R"({"kind": "if", "node": "", "condition": 1, "else": [], "then": [)";
      closing += "]}";
    }
    return replaced(text, R"("steps": [)", cat(R"("steps": [)", opening, closing, ','));
  };
  CHECK(check_manifest(parse_manifest(nested(kMaxStepDepth)), 0).empty());
  for (const int depth : {kMaxStepDepth + 1, 30000}) {
    check_refusal([&] { parse_manifest(nested(depth)); }, "steps nest more than 64 deep");
  }
}

TEST_CASE("stages take each launch once and in order, and keep their waits") {
  const auto last_stage = [](int64_t first, int64_t end) {
    return [=](Sample& s) { s.plan().steps.back() = {step::Stage{first, end}}; };
  };
  check_loading(last_stage(8, 9), "");
  check_loading(last_stage(7, 9), "/steps/5: the stage must start at launch 8");
  check_loading(last_stage(9, 9), "must start at launch 8");
  check_loading(last_stage(8, 8), "launch 8 is in no stage");
  check_loading(last_stage(8, 7), "must end");
  check_loading(last_stage(8, 10), "must end");
  check_loading([](Sample& s) { std::swap(s.loop().head[0], s.loop().body[0]); }, "/head/0");
  check_loading([](Sample& s) { s.plan().launches[2].waits = {1}; }, "of another stage");
}

TEST_CASE("a measure reads 8 bytes of the arena, and only found dimensions are set") {
  const auto measure = [](const char* dim, int64_t buffer) {
    return [=](Sample& s) { s.loop().body.push_back({step::Measure{dim, buffer}}); };
  };
  check_loading(measure("flag", kBuffers), "/body/3: there is no buffer 8");
  check_loading(measure("flag", kX), "not 8 bytes of the arena");
  check_loading([](Sample& s) { s.plan().buffers[kFlag].bytes = 4; }, "not 8 bytes");
  check_loading(measure("n", kFlag), R"("n" is not a found dimension)");
  check_loading([](Sample& s) { s.loop().turn = "n"; }, R"("n" is not a found dimension)");
  check_loading([](Sample& s) { s.plan().steps[1] = {step::Set{{{"again", 1}, {"again", 0}}}}; },
                "twice");
  check_loading([](Sample& s) { s.variant().found["n"] = {{0, 1}}; }, "both a range and found");
  check_loading([](Sample& s) { s.manifest.features.erase(kControlFeature); }, "it has steps");
  check_loading([](Sample& s) { s.variant().inputs[0].sizes = {formula("size")}; },
                "not among the variant's ranges");
}

TEST_CASE("a found dimension is set on every path to its uses") {
  const char* unset = "may be used before it is set";
  check_loading([](Sample& s) { s.plan().steps[1] = {step::Set{}}; }, unset);
  check_loading(
      [](Sample& s) { s.plan().steps[1] = {step::Set{{{"flag", 1}, {"again", formula("flag")}}}}; },
      unset);
  check_loading([](Sample& s) { std::swap(s.loop().body[1], s.loop().body[2]); }, unset);
  check_loading([](Sample& s) { s.branch().condition = formula("flag"); }, unset);
  check_loading([](Sample& s) { s.plan().steps[3] = {Requirement{formula("turn")}}; }, unset);
  check_loading([](Sample& s) { s.plan().launches[1].sizes = {"turn"}; }, unset);
  check_loading([](Sample& s) { s.plan().launches[7].task_formula = formula("size"); }, unset);
  check_loading([](Sample& s) { s.branch().then.pop_back(); }, "/launches/8: \"size\" may be used");
  check_loading([](Sample& s) { s.branch().otherwise.pop_back(); }, "output \"y\" needs \"size\"");
  check_loading([](Sample& s) { s.plan().steps.clear(); }, unset);
  check_loading([](Sample& s) { s.loop().count = formula("m"); }, "\"m\" is not among");
}

TEST_CASE("a loop changes neither its turn nor its count") {
  const char* changed = "is set inside a loop whose turns it counts";
  check_loading([](Sample& s) { s.loop().count = formula("again"); }, changed);
  check_loading([](Sample& s) { s.loop().body.push_back({step::Set{{{"turn", 0}}}}); }, changed);
  check_loading([](Sample& s) { s.loop().head.push_back({step::Loop{"inner", "turn", 1, 1}}); },
                changed);
  check_loading([](Sample& s) { s.loop().count = formula("turn"); }, "its own turn");
  check_loading([](Sample& s) { s.variant().found["turn"].range.low = 1; }, "must start at 0");
}

TEST_CASE("a buffer of the checks may have an offset") {
  const auto at = [](int64_t offset) {
    return [=](Sample& s) {
      s.manifest.features.insert(kChecksFeature);
      s.variant().checks.resize(3);
      s.plan().buffers.push_back({Space::Checks, 0, offset, 8});
    };
  };
  check_loading(at(16), "");
  check_loading(at(8), "not a multiple of 16");
  check_loading(at(32), "do not fit");
}

TEST_CASE("streams join at the end of a stage, and not before") {
  check_verifying([](Sample&) {}, "");
  check_verifying([](Sample& s) { s.plan().launches[5].waits.clear(); },
                  "/launches/5: unordered conflict");
}

TEST_CASE("a buffer that a loop shares with the rest lives through all of its turns") {
  check_verifying([](Sample& s) { s.move(kFlag, kTemporary); }, "");
  check_verifying([](Sample& s) { s.move(kJoined, kHoisted); }, "");
  check_verifying([](Sample& s) { s.move(kFlag, kHoisted); }, "buffers 3 and 5 share bytes");
  check_verifying([](Sample& s) { s.move(kRows, kTemporary); }, "buffers 4 and 6 share bytes");
  check_verifying([](Sample& s) { s.move(kJoined, kRows); }, "buffers 6 and 7 share bytes");
}

TEST_CASE("nothing is read before it is written") {
  const auto skip_write = [](int64_t launch) {
    return [=](Sample& s) { s.plan().launches[launch].arguments.pop_back(); };
  };
  check_verifying(skip_write(0), R"(launch 2 ("product") reads buffer 2 (arena), which nothing)");
  check_verifying(skip_write(4), "reads buffer 6 (arena), which nothing has written");
  check_verifying(skip_write(5), R"(the measure of "flag" reads buffer 5)");
  check_verifying(skip_write(6), R"(which only one branch of "choice" writes)");
  check_verifying(skip_write(7), R"(which only one branch of "choice" writes)");
  check_verifying(skip_write(8), R"(a run returns the output "y", which nothing has written)");
  check_verifying([](Sample& s) { s.plan().launches[4].sizes.clear(); }, "reads buffer 6");

  // These leave a buffer unwritten where it is empty.
  check_verifying(
      [&](Sample& s) {
        skip_write(7)(s);
        s.branch().otherwise.back() = {step::Set{{{"size", 0}}}};
      },
      "");
  check_verifying(
      [&](Sample& s) {
        skip_write(7)(s);
        s.plan().launches[8].sizes.emplace_back("again");
      },
      "");
  check_verifying(
      [&](Sample& s) {
        skip_write(0)(s);
        s.plan().steps[1] = {step::Set{{{"again", 1}, {"size", 0}}}};
      },
      "");
}

TEST_CASE("an input is not read after the stage that overwrites it") {
  const auto written_by = [](int64_t launch) {
    return [=](Sample& s) {
      s.variant().outputs[0].alias = "x";
      s.plan().launches[launch].arguments.push_back({kY, true});
    };
  };
  check_verifying(written_by(6), "");
  check_verifying(written_by(7), "");
  check_verifying(written_by(3), R"(launch 7 ("else") reads the input "x" after a write)");
  check_verifying(
      [&](Sample& s) {
        written_by(3)(s);
        s.plan().launches[2].arguments.push_back({kX});
      },
      R"(launch 2 ("product") reads the input "x")");
}

TEST_CASE("found dimensions are tried at their ends, however many there are") {
  check_verifying([](Sample& s) { s.plan().launches[8].tasks = 3; },
                  R"(at n=8, size=8, launch 8 ("finish") has 4 tasks)");
  check_verifying([](Sample& s) { s.variant().found["size"].range.high = 9; },
                  R"(axis 0 of output "y" has the size 9)");
  check_verifying([](Sample& s) { s.loop().count = formula("n + 1"); }, R"("loop" has 9 turns)");
  check_verifying(
      [](Sample& s) {
        step::Set set;
        for (int i = 0; i < 2000; ++i) {
          s.variant().found[cat('d', i)] = {{0, 1}};
          set.sizes.emplace_back(cat('d', i), 1);
        }
        s.plan().steps.insert(s.plan().steps.begin(), {set});
        s.plan().launches[0].task_formula = formula("d1999 - d9 + 1");
      },
      "at d1999=1, d9=0, n=8, launch 0");
}

/// Random steps, whose launches write and read buffers that often overlap.
class RandomPlan {
 public:
  explicit RandomPlan(uint32_t seed) : random_(seed) {
    for (int i = 0; i < 5; ++i) plan.buffers.push_back({Space::Arena, 0, below(12), 1 + below(2)});
    plan.steps = steps(0);
  }

  /// Whether a run, with any choices and at least one turn of each loop, reads bytes that its
  /// buffer was not the last to write.
  bool misreads() {
    std::vector<int64_t> owners(16, -1);
    return misreads(plan.steps, owners);
  }

  Plan plan;

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Steps steps(int depth) {
    Steps list;
    for (int64_t i = below(2) + (depth == 0 ? 2 : 0); i >= 0; --i) {
      const int64_t kind = depth < 2 ? below(5) : 2, first = std::ssize(plan.launches);
      if (kind == 0) {
        list.push_back(
            {step::If{.condition = 1, .then = steps(depth + 1), .otherwise = steps(depth + 1)}});
      } else if (kind == 1) {
        list.push_back({step::Loop{.head = steps(2), .body = steps(depth + 1)}});
      } else {
        Launch launch{.arguments = {{below(5), true}}};
        if (first > 0 && below(2) == 0)
          launch.arguments.push_back({plan.launches[below(first)].arguments[0].buffer});
        plan.launches.push_back(launch);
        list.push_back({step::Stage{first, first + 1}});
      }
    }
    return list;
  }

  bool misreads(const Steps& list, std::vector<int64_t>& owners) {
    for (const PlanStep& each : list) {
      if (const auto* branch = std::get_if<step::If>(&each.action)) {
        if (misreads(below(2) == 0 ? branch->then : branch->otherwise, owners)) return true;
      } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        if (misreads(loop->head, owners) || misreads(loop->body, owners)) return true;
        if (below(2) == 0 && misreads(loop->body, owners)) return true;
      } else {
        const auto& arguments = plan.launches[std::get<step::Stage>(each.action).first].arguments;
        for (auto use = arguments.rbegin(); use != arguments.rend(); ++use) {
          const Buffer& buffer = plan.buffers[use->buffer];
          const auto bytes = owners.begin() + buffer.offset;
          if (use->writes) std::fill_n(bytes, buffer.bytes, use->buffer);
          if (std::count(bytes, bytes + buffer.bytes, use->buffer) < buffer.bytes) return true;
        }
      }
    }
    return false;
  }

  std::mt19937 random_;
};

TEST_CASE("a plan is reported if some run of it reads the wrong bytes") {
  int wrong = 0, passed = 0;
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    RandomPlan random(seed);
    bool misreads = false;
    for (int run = 0; run < 12; ++run) misreads = misreads || random.misreads();
    const bool passes = check_lifetimes({}, random.plan).empty();
    CAPTURE(seed);
    REQUIRE(!(misreads && passes));
    wrong += misreads;
    passed += passes;
  }
  CHECK(wrong > 500);
  CHECK(passed > 500);
}

}  // namespace
}  // namespace detc::test
