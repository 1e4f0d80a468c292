#include "golden/report.h"

#include <algorithm>
#include <sstream>

#include "common/format.h"
#include "support/text.h"

namespace detc::cli {
namespace {

/// As `quote` shows it, in valid UTF-8 and with nothing hidden, but with quotes left as they are.
std::string printable(const std::string& text) {
  const std::string quoted = quote(text);
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    result += quoted[i];
  }
  return result;
}

/// Printable lines that each start with `indent`.
std::string details(const Verdict& verdict, std::string_view indent) {
  std::vector<std::string> entries = verdict.failures;
  for (const std::string& change : verdict.changes) {
    entries.push_back(cat(verdict.passed() ? "changed, with no effect: " : "changed: ", change));
  }
  if (!verdict.location.empty()) entries.push_back(verdict.location);
  std::string text;
  std::istringstream lines(join(entries, "\n"));
  for (std::string line; std::getline(lines, line);) text += cat(indent, printable(line), '\n');
  return text;
}

std::string summary(const Report& report) {
  const int64_t failures = report.failures();
  const std::string cases = counted(report.verdicts.size(), "case");
  return cat(failures == 0 ? cat(cases, " passed") : cat(failures, " of ", cases, " failed"),
             " on ", printable(report.device));
}

std::string xml(const std::string& printable_text) {
  return with_references(printable_text, "&<>\"");
}

std::string markdown_text(const std::string& text) {
  return with_references(printable(text), "&<>\\`*_[]|~$@#:");
}

}  // namespace

int64_t Report::failures() const {
  return std::ssize(verdicts) - std::ranges::count_if(verdicts, &Verdict::passed);
}

std::string Report::text() const {
  std::string text;
  for (const Verdict& verdict : verdicts) {
    text += cat(verdict.passed() ? "ok    " : "FAIL  ", quote(verdict.name), '\n',
                details(verdict, "      "));
  }
  return cat(text, printable(golden), ": ", summary(*this), '\n');
}

std::string Report::junit() const {
  const std::string suite = xml(printable(golden));
  const std::string counts = cat("tests=\"", verdicts.size(), "\" failures=\"", failures(), '"');
  std::string text =
      cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", counts,
          ">\n  <testsuite name=\"", suite, "\" ", counts, " errors=\"0\" skipped=\"0\">\n",
          "    <properties><property name=\"device\" value=\"", xml(printable(device)),
          "\"/></properties>\n");
  for (const Verdict& verdict : verdicts) {
    text +=
        cat("    <testcase classname=\"", suite, "\" name=\"", xml(printable(verdict.name)), '"');
    text += verdict.passed()
                ? "/>\n"
                : cat(">\n      <failure message=\"", xml(printable(verdict.failures[0])), "\">",
                      xml(details(verdict, "")), "</failure>\n    </testcase>\n");
  }
  return text + "  </testsuite>\n</testsuites>\n";
}

std::string Report::markdown() const {
  std::string text = cat("### ", markdown_text(golden), "\n\n", markdown_text(summary(*this)),
                         ".\n\n| Case | Result |\n|---|---|\n");
  for (const Verdict& verdict : verdicts) {
    text +=
        cat("| ", markdown_text(verdict.name), verdict.passed() ? " | ok |\n" : " | **FAIL** |\n");
  }
  for (const Verdict& verdict : verdicts) {
    if (verdict.passed()) continue;
    // Nothing in an indented code block can end it, as a fence could.
    text += cat("\n#### ", markdown_text(verdict.name), "\n\n", details(verdict, "    "));
  }
  return text;
}

}  // namespace detc::cli
