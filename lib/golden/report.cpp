#include "golden/report.h"

#include <algorithm>
#include <sstream>

#include "messages/format.h"
#include "support/text.h"

namespace detc::golden {
namespace {

/// As `quote` shows it, in valid UTF-8 and with nothing hidden, but with quotes left as they are.
std::string unquoted(const std::string& text) {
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
  for (std::string line; std::getline(lines, line);) text += cat(indent, unquoted(line), '\n');
  return text;
}

std::string summary(const Report& report) {
  const int64_t failures = report.failures();
  const std::string cases = counted(report.verdicts.size(), "case");
  return cat(failures == 0 ? cat(cases, " passed") : cat(failures, " of ", cases, " failed"),
             " on ", unquoted(report.device));
}

std::string xml(const std::string& printable_text) {
  return with_references(printable_text, "&<>\"");
}

std::string markdown_text(const std::string& text) {
  return with_references(unquoted(text), "&<>\\`*_[]|~$@#:");
}

}  // namespace

int64_t Report::failures() const {
  return std::ssize(verdicts) - std::ranges::count_if(verdicts, &Verdict::passed);
}

std::string Report::obstacle() const {
  const auto first = std::ranges::find_if_not(verdicts, &std::string::empty, &Verdict::obstacle);
  return first != verdicts.end() ? first->obstacle : "";
}

bool Report::only_weights_changed() const {
  return std::ranges::none_of(verdicts, &Verdict::outputs_changed) &&
         std::ranges::any_of(verdicts, &Verdict::weights_changed);
}

std::string Report::text() const {
  std::string text;
  for (const Verdict& verdict : verdicts) {
    text += cat(verdict.passed() ? "ok    " : "FAIL  ", quote(verdict.name), '\n',
                details(verdict, "      "));
  }
  return cat(text, unquoted(golden), ": ", summary(*this), '\n');
}

std::string Report::junit() const {
  const std::string suite = xml(unquoted(golden));
  const std::string counts = cat("tests=\"", verdicts.size(), "\" failures=\"", failures(), '"');
  std::string text =
      cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", counts,
          ">\n  <testsuite name=\"", suite, "\" ", counts, " errors=\"0\" skipped=\"0\">\n",
          "    <properties><property name=\"device\" value=\"", xml(unquoted(device)),
          "\"/></properties>\n");
  for (const Verdict& verdict : verdicts) {
    text +=
        cat("    <testcase classname=\"", suite, "\" name=\"", xml(unquoted(verdict.name)), '"');
    text += verdict.passed()
                ? "/>\n"
                : cat(">\n      <failure message=\"", xml(unquoted(verdict.failures[0])), "\">",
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

}  // namespace detc::golden
