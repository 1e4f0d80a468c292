#include "frontend/json/json.h"

#include <doctest/doctest.h>

#include "support/error.h"
#include "support/printable.h"

namespace detc {
namespace {

void check_fault(std::string_view text, std::string_view part) {
  std::string report = "accepted";
  try {
    parse_json(text, "g.json");
  } catch (const Error& error) {
    report = error.report();
  }
  CHECK_MESSAGE(report.find(part) != std::string::npos, report);
}

TEST_CASE("a place in JSON is counted as an editor counts it") {
  check_fault("\xEF\xBB\xBF[x]", "line 1, column 2:");
  check_fault("[\"größe中\", x]", "line 1, column 12:");
  check_fault("[1,\r\n2,\r3,\n x]", "line 4, column 2:");
}

TEST_CASE("what editors and habits do to JSON is named") {
  check_fault("", "the file is empty");
  check_fault("[\"caf\xE9\"]", "save the file as UTF-8");
  check_fault(std::string_view("{\0\"\0", 4), "UTF-16");
  check_fault(R"(["weights\model.npy"])", "and / in a path");
  check_fault(R"(["C:\users"])", "and / in a path");
  check_fault("[\"a,\n\"b\"]", "line 1, column 5: error: the line ends inside text");
  check_fault("{“name”: 1}", "straight quotes");
  check_fault("[1,\u00A0 2]", "no-break space");
  check_fault("# note\n{}", "a comment starts with //");
  check_fault("[(2, 3)]", "square brackets");
  check_fault("[.5]", "a digit before its point");
  check_fault("[\n<<<<<<< HEAD", "merge conflict");
  check_fault("[\n {\"a\": 1 \"b\": 2}]",
              "the object that opens at line 2, column 2 needs a comma");
  check_fault("{\"a\": [1, 2", "the list that opens at line 1, column 7 is never closed");
  check_fault("version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer");
}

TEST_CASE("a duplicate key is found in an object of any size") {
  std::string members;
  for (int count = 0; count < 40; ++count) {
    members += cat("\"k", count, "\": 0,");
    check_fault(cat('{', members, "\"other\": 0}"), "accepted");
    for (const int twice : {0, count}) {
      check_fault(cat('{', members, "\"k", twice, "\": 0}"), cat("duplicate key \"k", twice, '"'));
    }
  }
}

TEST_CASE("quoted text hides nothing and steers nothing, and is still JSON") {
  const std::string text = "a\x1B[2J\x7F\u0085\u009B\u200B\u2028\uFEFF\uFFFF é中😀";
  CHECK_EQ(quote(text), R"("a\u001b[2J\u007f\u0085\u009b\u200b\u2028\ufeff\uffff é中😀")");
  CHECK_EQ(*parse_json(quote(text), "").as<std::string>(), text);
  CHECK_EQ(printable("C:\\a \"b\"\n\xE2"), "C:\\a \"b\"\\u000a\xE2");
}

}  // namespace
}  // namespace detc
