#include <algorithm>
#include <map>

#include "core/job_log.h"
#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/formats/formats.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

struct TestCase {
  std::string group;
  std::string name;
  std::string_view outcome;  // "failure", "error" or "skipped"; empty if it passed
  std::string summary;
  std::string body;
};

std::string xml_text(std::string_view value) {
  std::string escaped;
  for (char c : value) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  }
  return escaped;
}

// CI systems follow a test by its name, so the name holds no size or line.
std::string stable_name(const ReportFinding& item) {
  std::vector<std::string> parts{std::string(name_of(item.finding.rule))};
  if (!item.finding.kernel.empty()) parts.push_back("of " + short_name(item.finding.kernel));
  const Place* site = item.stack->site();
  if (site != nullptr && !site->function.empty()) parts.push_back("in " + short_name(site->function));
  parts.push_back(text("({})", item.fingerprint));
  return join(parts, " ");
}

TestCase case_of(const Report& report, const ReportFinding& item) {
  TestCase test{std::string(name_of(item.finding.rule)), stable_name(item)};
  test.body = text("{}: {}", tag_text(item.finding), description(report, item));
  for (const StackLine& frame : folded_stack(*item.stack)) test.body += "\n    " + frame.text;
  if (item.violation) {
    test.outcome = "failure";
    test.summary = item.finding.message;
  } else if (item.known || !item.suppressed_by.empty()) {
    test.outcome = "skipped";
    test.summary = item.known ? "the baseline has it" : "suppressed by " + item.suppressed_by;
  }
  return test;
}

std::vector<TestCase> cases_of(const Report& report) {
  // Always there, since some CI systems refuse a file with no tests.
  std::vector<TestCase> cases{{"run", "CUDA was watched, and its journals are whole"}};
  cases[0].body = join(remarks(report), "\n");
  if (!report.verdict.obstacles.empty()) {
    cases[0].outcome = "error";
    cases[0].summary = report.verdict.obstacles.front();
    cases[0].body = join(report.verdict.obstacles, "\n");
  }
  for (const ReportFinding& item : report.findings) cases.push_back(case_of(report, item));
  for (const ReportFinding& item : report.suppressed) cases.push_back(case_of(report, item));
  std::map<std::string, size_t> seen;
  for (TestCase& test : cases) {
    if (const size_t number = ++seen[test.name]; number > 1) test.name += text(" {}", number);
  }
  return cases;
}

std::string case_xml(const TestCase& test) {
  std::string xml =
      text(R"(    <testcase classname="cudawatch.{}" name="{}" time="0">)", test.group, xml_text(test.name));
  if (test.outcome == "failure" || test.outcome == "error") {
    xml += text(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", test.outcome, test.group, xml_text(test.summary),
                xml_text(test.body));
  } else {
    if (!test.outcome.empty()) xml += text(R"(<skipped message="{}"/>)", xml_text(test.summary));
    if (!test.body.empty()) xml += text("<system-out>{}</system-out>", xml_text(test.body));
  }
  return xml + "</testcase>\n";
}

}  // namespace

std::string render_junit(const Report& report, const Rendering& /*rendering*/) {
  const std::vector<TestCase> cases = cases_of(report);
  const auto count = [&](std::string_view outcome) {
    return std::count_if(cases.begin(), cases.end(), [&](const TestCase& test) { return test.outcome == outcome; });
  };
  const std::string totals = text(R"(name="cudawatch" tests="{}" failures="{}" errors="{}" time="0")", cases.size(),
                                  count("failure"), count("error"));
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  xml += text("<testsuites {0}>\n  <testsuite {0} skipped=\"{1}\">\n", totals, count("skipped"));
  for (const TestCase& test : cases) xml += case_xml(test);
  return inert_in_logs(xml + "  </testsuite>\n</testsuites>\n", xml_escapes);
}

}  // namespace cudawatch
