#include "reports/gate/gate.h"

#include <gmock/gmock.h>

#include <random>

#include "core/option_values.h"
#include "core/wildcard.h"
#include "reports/files.h"
#include "reports/formats/formats.h"
#include "reports/gate/suppression_index.h"
#include "reports/report_builder.h"
#include "tests/unit/reports/test_process.h"

namespace cudawatch {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Gating : public testing::Test {
 protected:
  Report judged(const TestProcess& subject) const {
    ReportBuilder builder;
    builder.add(subject);
    Report report = std::move(builder).finish();
    apply_gate(gate, report);
    return report;
  }
  bool passes() const { return judged(process).verdict.passed(); }
  void suppress(std::string_view lines) {
    gate.options.suppressions = "s.txt";
    gate.suppressions = parse_suppressions(lines, gate.options.suppressions);
  }
  void take_baseline() { gate.baseline = parse_baseline(render_json(judged(process), {}), "b.json"); }
  StackId at(const std::string& function, uint32_t line = 1) { return process.stack({{function, "/src/a.py", line}}); }

  Gate gate{default_options()};
  TestProcess process;
};

TEST_F(Gating, FailOnTakesSeveritiesAndRules) {
  process.finding(Rule::capacity, at("f"));
  for (const char* list : {"error", "none", "leak"}) {
    gate.options.fail_on = parse_fail_on(list);
    EXPECT_TRUE(passes()) << list;
  }
  for (const char* list : {"warning", "note", "error,capacity"}) {
    gate.options.fail_on = parse_fail_on(list);
    EXPECT_FALSE(passes()) << list;
  }
}

TEST_F(Gating, NamingARuleDoesNotFailItsHarmlessCases) {
  process.finding(Rule::out_of_memory, at("f")).severity = Severity::note;
  gate.options.fail_on = parse_fail_on("out-of-memory,coverage");
  EXPECT_TRUE(passes());
  process.finding(Rule::coverage, StackId::none);
  EXPECT_FALSE(passes());
}

TEST_F(Gating, AnIncompleteJournalNeverPasses) {
  process.incomplete = true;
  gate.options.fail_on = {};
  suppress("*:*");
  EXPECT_FALSE(passes());
}

TEST_F(Gating, ThePeakBudgetNamesTheLargestHolder) {
  process.hold_at_peak(at("small"), GiB);
  process.hold_at_peak(at("large", 2), 3 * GiB);
  gate.options.max_peak = 4 * GiB;
  EXPECT_TRUE(passes());
  gate.options.max_peak = 4 * GiB - 1;
  gate.options.fail_on = {};
  const Report report = judged(process);
  ASSERT_EQ(report.verdict.violations, 1);
  EXPECT_EQ(report.findings[0].finding.rule, Rule::budget);
  EXPECT_EQ(report.findings[0].stack->site()->function, "large");
}

TEST_F(Gating, TheLeakBudgetSumsWhatIsNotSuppressed) {
  process.leak(at("first"), 4 * MiB);
  process.leak(at("second", 2), 6 * MiB);
  gate.options.max_leak = 10 * MiB;
  EXPECT_TRUE(passes());
  gate.options.max_leak = 9 * MiB;
  EXPECT_FALSE(passes());
  suppress("leak:first");
  EXPECT_TRUE(passes());
}

TEST_F(Gating, OnlyALineThatNamesBudgetLiftsOne) {
  process.hold_at_peak(at("load"), GiB);
  gate.options.max_peak = MiB;
  suppress("*:load\n*:max-peak\n*:*");
  EXPECT_FALSE(passes());
  suppress("budget:load");
  EXPECT_TRUE(passes());
}

TEST_F(Gating, ABaselinesBudgetFindingsAreNotCountedAsFixed) {
  process.leak(at("load"), GiB);
  gate.options.max_peak = MiB;
  take_baseline();
  const Report report = judged(process);
  EXPECT_EQ(report.verdict.fixed, 0);
  EXPECT_EQ(report.verdict.violations, 1);
  EXPECT_TRUE(report.findings.at(1).known);
}

TEST_F(Gating, TheOneNewFindingIsNeverCutOff) {
  for (uint32_t i = 1; i <= 250; ++i) process.finding(Rule::api_error, at(text("old{}", i), i));
  take_baseline();
  process.finding(Rule::api_error, at("fresh", 251), "the new one");
  gate.options.fail_on = parse_fail_on("warning");
  const Report report = judged(process);
  EXPECT_TRUE(report.findings.front().violation);
  for (const Format& format : all_formats)
    EXPECT_THAT(format.render(report, {}), HasSubstr("the new one")) << format.name;
}

TEST_F(Gating, TextMarksViolationsUnlessTheyAreJustTheErrors) {
  process.finding(Rule::invalid_free, at("f"));
  process.finding(Rule::capacity, at("g", 2));
  EXPECT_THAT(render_text(judged(process), {}), Not(HasSubstr("fails the run")));
  gate.options.fail_on = parse_fail_on("capacity");
  EXPECT_THAT(render_text(judged(process), {}), HasSubstr("a.py:2 in g\n  this fails the run\n\nerror[invalid-free]"));
  EXPECT_THAT(render_text(judged(process), {}), Not(HasSubstr("in f\n  this fails")));
}

TEST_F(Gating, AProcessThatStillRunsIsNamedBesideTheVerdictAndFailsNothing) {
  EXPECT_THAT(render_markdown(judged(process), {}),
              testing::StartsWith("## cudawatch found no violations: no findings"));
  process.ending = Ending::running;
  const Report report = judged(process);
  EXPECT_TRUE(report.verdict.passed());
  EXPECT_THAT(render_text(report, {}),
              testing::EndsWith("not in this report: pid 100 on node1\ncudawatch: no violations so far\n"));
  for (const auto render : {render_markdown, render_github, render_junit, render_html}) {
    EXPECT_THAT(render(report, {}), HasSubstr("still running, so later findings"));
  }
}

TEST_F(Gating, KnownFindingsPassAndNewOnesFail) {
  process.finding(Rule::invalid_free, at("f", 10), "old");
  take_baseline();
  process = TestProcess(/*pid=*/7);
  process.finding(Rule::invalid_free, at("f", 25), "old, reworded");
  EXPECT_TRUE(passes());
  process.finding(Rule::invalid_free, at("g"));
  EXPECT_FALSE(passes());
}

TEST_F(Gating, NoBaselineExcusesAFindingThatStandsForMany) {
  process.finding(Rule::invalid_free, StackId::none).is_merged = true;
  take_baseline();
  EXPECT_FALSE(passes());
}

TEST_F(Gating, ASecondFindingInAKnownFunctionIsNew) {
  process.finding(Rule::invalid_free, at("f", 10), "old");
  take_baseline();
  process = TestProcess();
  process.finding(Rule::invalid_free, at("f", 5), "new");
  process.finding(Rule::invalid_free, at("f", 11), "old");
  const Report report = judged(process);
  EXPECT_TRUE(report.findings[0].violation);
  EXPECT_TRUE(report.findings[1].known);
}

TEST_F(Gating, AKnownFindingThatGotWorseIsNew) {
  process.finding(Rule::out_of_memory, at("f")).severity = Severity::note;
  take_baseline();
  process.findings[0].severity = Severity::error;
  EXPECT_FALSE(passes());
}

TEST_F(Gating, ThePeakMayRiseByTheTolerance) {
  process.hold_at_peak(at("f"), 100 * MiB);
  take_baseline();
  process.hold_at_peak(at("g"), 5 * MiB);
  EXPECT_TRUE(passes());
  process.hold_at_peak(at("h"), 1);
  EXPECT_FALSE(passes());
  process.process.command = {"./train", "/tmp/other"};
  EXPECT_FALSE(passes());
  gate.options.baseline_tolerance = 6;
  EXPECT_TRUE(passes());
}

TEST_F(Gating, SuppressionsMatchKernelFunctionFileOrLibrary) {
  const StackId stack = process.stack({{"embed", "/env/site-packages/torch/nn/sparse.py", 9},
                                       {"Model.load", "/src/models/net.py", 3},
                                       {"main", "/src/main.py", 1}});
  process.finding(Rule::launch_grid, stack).kernel = "ops::vector_add<float>";
  for (const char* line : {"launch-grid:vector_add", "*:ops::vector_add<float>", "launch-grid:vec*_ad?", "*:Model.load",
                           "*:net.py", "*:models/*.py", "*:pytorch", "launch-grid:*"}) {
    suppress(line);
    EXPECT_TRUE(passes()) << line;
  }
  for (const char* line : {"leak:vector_add", "*:vector", "*:et.py", "*:main", "*:vector_add<double>"}) {
    suppress(line);
    EXPECT_FALSE(passes()) << line;
  }
}

TEST_F(Gating, UsedAndUnusedSuppressionsAreReported) {
  process.finding(Rule::invalid_free, at("f"));
  suppress("invalid-free:f\n\nleak:g\n");
  const std::string report = render_text(judged(process), {});
  EXPECT_THAT(report, HasSubstr("suppression invalid-free:f (s.txt:1) hid 1 finding"));
  EXPECT_THAT(report, HasSubstr("suppression leak:g (s.txt:3) is unused"));
}

TEST_F(Gating, GeneratedSuppressionsCoverTheirFindingsAndNoMore) {
  process.finding(Rule::invalid_free, at("<module>"));
  process.finding(Rule::launch_grid, at("f")).kernel = "k<main::{lambda() #1}>\n\xff";
  process.finding(Rule::no_context, StackId::none).topic = "cuMemAlloc";
  suppress(render_suppressions(judged(process), {}));
  EXPECT_TRUE(passes());
  process.finding(Rule::launch_grid, at("f")).kernel = "other";
  EXPECT_FALSE(passes());
}

TEST_F(Gating, ATopicOrALineMustBeSpeltOut) {
  process.leak(at("load", 12), MiB);
  gate.options.fail_on = parse_fail_on("leak");
  for (const char* line : {"leak:*memory*", "leak:device*", "leak:a.py:1", "leak:*12"}) {
    suppress(line);
    EXPECT_FALSE(passes()) << line;
  }
  for (const char* line : {"leak:Device Memory", "leak:a.py:12", "leak:src/a.py:12"}) {
    suppress(line);
    EXPECT_TRUE(passes()) << line;
  }
}

TEST_F(Gating, GeneratedSuppressionsGiveCodeWithNoNameByItsLine) {
  for (const char* function : {"<module>", "main::{lambda()#1}::operator()", "main.<locals>.<genexpr>"}) {
    process = TestProcess();
    process.finding(Rule::invalid_free, at(function, 3));
    suppress("");
    const std::string lines = render_suppressions(judged(process), {});
    EXPECT_THAT(lines, HasSubstr("\ninvalid-free:a.py:3\n"));
    suppress(lines);
    EXPECT_TRUE(passes()) << function;
    process.finding(Rule::invalid_free, at(function, 4));
    EXPECT_FALSE(passes()) << function;
  }
}

TEST(GeneratedSuppressions, SayWhenTheyAreWideAndStillMatch) {
  const auto line_for = [](const std::vector<PlaceRef>& places, const char* topic) {
    ReportFinding item{.finding = make_finding(Rule::leak, ""), .stack = std::make_shared<const CallStack>(places)};
    item.finding.topic = topic;
    std::string line = suppression_for(item);
    EXPECT_NE(SuppressionIndex(parse_suppressions(line, "s.txt")).find(item), nullptr) << line;
    return line;
  };
  const auto stripped = std::make_shared<const Place>(Place{.module = "/bin/app", .address = 0x10});
  const auto without_line = std::make_shared<const Place>(Place{.function = "<module>", .file = "/src/a.py"});
  EXPECT_THAT(line_for({stripped}, ""), testing::MatchesRegex("leak:app  # wide: .* whole module.*"));
  EXPECT_THAT(line_for({without_line}, ""), testing::MatchesRegex("leak:a.py  # wide: .* whole file.*"));
  EXPECT_THAT(line_for({}, "device memory"), testing::StartsWith("leak:device memory  # wide"));
  EXPECT_THAT(line_for({}, ""), testing::StartsWith("leak:*  # wide"));
}

ReportFinding leak_in_kernel(const std::string& kernel) {
  ReportFinding item{.finding = make_finding(Rule::leak, "")};
  item.finding.kernel = kernel;
  return item;
}

TEST(SuppressionIndex, FindsTheLineThatTryingEachInTurnWould) {
  std::mt19937 random(1);
  const auto word = [&](std::string_view letters) {
    std::string chosen(1 + random() % 5, ' ');
    for (char& c : chosen) c = letters[random() % letters.size()];
    return chosen;
  };
  for (int round = 0; round < 2000; ++round) {
    std::string file;
    for (int i = 0; i < 8; ++i)
      file += text("{}:{}\n", std::array{"*", "leak", "growth"}[random() % 3], word("aabb*?"));
    const std::vector<Suppression> lines = parse_suppressions(file, "s.txt");
    const std::string name = word("ab");
    const auto first = std::ranges::find_if(lines, [&](const Suppression& line) {
      return line.rule != Rule::growth && matches_wildcard(line.pattern, name);
    });
    ASSERT_EQ(SuppressionIndex(lines).find(leak_in_kernel(name)), first != lines.end() ? &*first : nullptr)
        << file << name;
  }
}

// Trying each line on each finding would take 2.5 billion comparisons.
TEST(SuppressionIndex, CopesWithTheLargestFileAndManyFindings) {
  constexpr size_t count = 50'000;
  std::string file;
  for (size_t i = 0; i < count; ++i) file += text("*:kernel*_{}_*\n", i);
  const std::vector<Suppression> lines = parse_suppressions(file, "s.txt");
  SuppressionIndex index(lines);
  for (size_t i = 0; i < count; ++i) ASSERT_EQ(index.find(leak_in_kernel(text("kernel_{}_x", i))), &lines[i]);
}

TEST_F(Gating, FilesSavedByEarlierVersionsStillWork) {
  process.finding(Rule::launch_grid, process.stack({{"step", "train.py", 99}})).topic = "grid.y";
  process.findings[0].kernel = "vector_add<float>";
  EXPECT_FALSE(passes());
  Options options = default_options();
  options.baseline = FIXTURES_DIR "/report-v1.json";
  gate = load_gate(options);
  EXPECT_TRUE(passes());
  options = default_options();
  options.suppressions = FIXTURES_DIR "/suppressions-v1.txt";
  gate = load_gate(options);
  EXPECT_TRUE(passes());
}

std::string utf16(std::string_view ascii) {
  std::string wide = "\xff\xfe";
  for (char c : ascii) wide += {c, '\0'};
  return wide;
}

TEST(SuppressionFiles, UntidyOnesActLikeCleanOnes) {
  for (const std::string& content : {std::string("\xef\xbb\xbf# note\r\n\r\n  LEAK :\tLoad  # why\r\n"),
                                     std::string("\r\rleak:\xc2\xa0load\r"), utf16("\n\nleak:load\r\n")}) {
    const std::vector<Suppression> parsed = parse_suppressions(content, "s.txt");
    ASSERT_EQ(parsed.size(), 1);
    EXPECT_EQ(parsed[0].rule, Rule::leak);
    EXPECT_EQ(parsed[0].pattern, "load");
    EXPECT_EQ(parsed[0].line, 3);
  }
}

TEST(SuppressionFiles, BadOnesGetFileLineAndCause) {
  using namespace std::string_view_literals;
  for (const auto& bad : {std::pair("\nleak load"sv, "s.txt:2: 'leak load' has no colon"),
                          {"\nleek:x", "s.txt:2: 'leek' is not a rule; give * or one of launch-grid"},
                          {"leak: # x", "s.txt:1: the pattern is missing"},
                          {"leak:\xff", "s.txt:1: the pattern holds"},
                          {"\n\na\0"sv, "s.txt:3: holds a zero byte"}}) {
    EXPECT_THAT([&] { parse_suppressions(bad.first, "s.txt"); }, ThrowsMessage<FileError>(HasSubstr(bad.second)));
  }
}

TEST(BaselineFiles, UntidyOnesActLikeCleanOnes) {
  const Baseline baseline = parse_baseline(
      "\xef\xbb\xbf# accepted\r\n{\"Schema\": 1, // v1\r\n\r\n \"FINDINGS \": [{\"fingerprint\": \" AB12\", "
      "\"severity\": "
      "\"Warning\", \"known\": True}],\r\n\"processes\": [{\"contexts\": [{\"peak_bytes\": 7}], \"command\": "
      "\"app\"}]}",
      "b.json");
  ASSERT_EQ(baseline.findings.size(), 1);
  EXPECT_EQ(baseline.findings[0].fingerprint, "ab12");
  EXPECT_EQ(baseline.findings[0].severity, Severity::warning);
  EXPECT_EQ(baseline.peak_by_command.at("app"), 7);
}

TEST(BaselineFiles, BadOnesGetFileLineAndCause) {
  for (const auto& bad : std::vector<std::pair<std::string, std::string>>{
           {"", "b.json:1: is not JSON"},
           {"{\n\"schema\": 1,\n]", "b.json:3: is not JSON"},
           {"[]", "b.json:1: the file must be an object"},
           {"{}", "b.json:1: needs \"schema\""},
           {"{\n\"schema\": 2}", "b.json:2: has schema 2"},
           {"{\"findings\": [\n{}]}", "b.json:2: this finding has no \"fingerprint\""},
           {"{\"processes\": [{\"contexts\": [\n{\"peak_bytes\": -1}]}]}",
            "b.json:2: processes[]/contexts[]/peak_bytes must"},
           {"{\"x\":" + std::string(100'000, '['), "b.json:1: nests deeper than the limit of 64"}}) {
    EXPECT_THAT([&] { parse_baseline(bad.first, "b.json"); }, ThrowsMessage<FileError>(HasSubstr(bad.second)));
  }
}

TEST(GateFiles, AnEndlessOneIsRefused) {
  Options options;
  options.suppressions = "/dev/zero";
  EXPECT_THAT([&] { load_gate(options); }, ThrowsMessage<FileError>(HasSubstr("larger than the limit of 1 MiB")));
}

}  // namespace
}  // namespace cudawatch
