#include "reports/formats/summary.h"

#include <gmock/gmock.h>

#include "core/option_values.h"
#include "reports/formats/formats.h"
#include "reports/gate/gate.h"
#include "reports/report_builder.h"
#include "tests/unit/reports/test_process.h"

namespace cudawatch {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class SummaryTest : public testing::Test {
 protected:
  Report report() const {
    ReportBuilder builder;
    builder.add(process);
    Report built = std::move(builder).finish();
    apply_gate(gate, built);
    return built;
  }

  std::string summary() const { return render_summary(report(), "out/report.html", false); }

  Finding& note_at(uint32_t line, const std::string& message = "a launch was refused") {
    Finding& note = process.finding(Rule::launch_grid, process.stack({{"f", "a.py", line}}), message);
    note.severity = Severity::note;
    return note;
  }

  TestProcess process;
  Gate gate{default_options()};
};

TEST_F(SummaryTest, AHealthyRunIsOneLine) {
  process.launch("step", {{1, 1, 1}, {32, 1, 1}}, process.stack({{"f", "a.py", 1}}), 7);
  EXPECT_EQ(summary(), "cudawatch: no findings (7 launches, peak 0 B); see out/report.html\n");
  note_at(1);
  EXPECT_EQ(summary(), "cudawatch: no errors or warnings, 1 note (7 launches, peak 0 B); see out/report.html\n");
}

TEST_F(SummaryTest, AGapInTheWatchNeverLooksHealthy) {
  process.finding(Rule::coverage, StackId::none, "CUPTI is turned off").topic = "cupti";
  EXPECT_THAT(summary(), AllOf(HasSubstr("note[coverage]: CUPTI is turned off"), HasSubstr("not fully watched")));
  gate.suppressions = parse_suppressions("coverage:cupti", "file");
  EXPECT_THAT(summary(), AllOf(Not(HasSubstr("CUPTI")), HasSubstr("not fully watched")));
}

TEST_F(SummaryTest, NorDoesAnIncompleteJournalOrARunningProcess) {
  process.incomplete = true;
  EXPECT_THAT(summary(), AllOf(HasSubstr("is incomplete"), HasSubstr("cudawatch: failed, and not fully watched")));
  process.incomplete = false;
  process.ending = Ending::running;
  EXPECT_THAT(summary(), AllOf(HasSubstr("still running"), HasSubstr("no findings so far")));
}

TEST_F(SummaryTest, ANoteThatFailsTheRunIsShown) {
  note_at(1);
  note_at(2);
  gate.options.fail_on = parse_fail_on("note");
  EXPECT_THAT(summary(), AllOf(HasSubstr("a.py:1"), HasSubstr("a.py:2"), HasSubstr("cudawatch: failed: ")));
  EXPECT_THAT(render_text(report(), {}), Not(HasSubstr("also at")));
}

TEST_F(SummaryTest, WithNoFileToHoldTheRestItIsTheWholeReport) {
  note_at(1);
  EXPECT_EQ(render_summary(report(), "", false), render_text(report(), {}));
}

TEST_F(SummaryTest, ALongFindingIsCutToAScreenAndEndsWithItsHint) {
  std::vector<Line> frames;
  for (uint32_t line = 1; line <= 20; ++line) frames.push_back({"f", "a.py", line});
  const StackId stack = process.stack(frames);
  Finding& finding = process.finding(Rule::kernel_fault, stack);
  finding.hint = "do this";
  finding.scope = "test_rows";
  for (int i = 1; i <= 15; ++i) {
    finding.related.push_back({text("place {}", i), stack});
    finding.notes.push_back(text("fact {}.", i));
  }
  const std::string printed = summary();
  const std::string shown = printed.substr(1, printed.find("\n\n"));
  EXPECT_EQ(std::ranges::count(shown, '\n'), 24);
  EXPECT_THAT(shown,
              AllOf(HasSubstr("scope: test_rows"), HasSubstr("place 1 "), HasSubstr("fact 3."), HasSubstr("fact 15."),
                    HasSubstr("the report has 15 more lines"), EndsWith("  hint: do this\n")));
  EXPECT_THAT(render_text(report(), {}), AllOf(HasSubstr("place 15 "), HasSubstr("fact 5.")));
}

TEST_F(SummaryTest, NotesThatDifferInPlaceFoldForPeopleButNotForPrograms) {
  for (uint32_t line = 1; line <= 31; ++line) note_at(line, line == 3 ? "a larger one was refused" : "one was refused");
  note_at(40, "another matter").topic = "grid.z";
  const Report built = report();
  for (const auto render : {render_text, render_markdown, render_html}) {
    EXPECT_THAT(render(built, {}),
                AllOf(HasSubstr("also at a.py:2 in f"), HasSubstr("also a larger one was refused, at a.py:3 in f"),
                      HasSubstr("and at 22 more places"), Not(HasSubstr("a.py:31")), HasSubstr("another matter")));
  }
  EXPECT_EQ(Json::parse(render_json(built, {}))["findings"].size(), 32);
}

}  // namespace
}  // namespace cudawatch
