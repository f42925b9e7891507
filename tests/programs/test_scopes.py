"""The scope of findings, and cudawatch.h."""

import json
import xml.etree.ElementTree as xml

import pytest

from harness import MIB, TESTS, program, settings
from programs.build import has_nvtx

pytestmark = pytest.mark.skipif(not has_nvtx(settings.nvcc), reason="the toolkit lacks NVTX's headers")
INCLUDE = TESTS.parent / "include"


def case(*words):
    return program("scopes", *words)


def scopes(outcome):
    return {finding["rule"]: finding["scope"] for finding in outcome.alarms}


def test_a_fault_has_the_scope_of_its_launch(watch):
    outcome = watch(case("faults_in_one_frame"))
    assert scopes(outcome) == {"kernel-fault": "video > frame 2"}
    assert "  scope: video > frame 2\n" in outcome.stderr


@pytest.mark.simulator
def test_no_scope_is_guessed_among_equal_suspects(watch):
    assert scopes(watch(case("faults_in_one_frame"), options=["--blame", "off"])) == {"kernel-fault": ""}


def test_a_graphs_kernel_has_the_scope_of_the_replay(watch):
    assert scopes(watch(case("faults_in_a_replay"))) == {"kernel-fault": "replay"}


@pytest.mark.simulator
def test_a_hang_has_the_scope_of_its_launch(watch):
    (hang,) = watch(case("hangs_in_a_range"), options=["--hang-after", "300ms"]).findings("hang")
    assert hang["scope"] == "slow"


@pytest.mark.unsanitized
def test_a_crash_has_the_scope_of_its_call(watch):
    assert scopes(watch(case("crashes_in_a_launch"))) == {"crash": "bad arguments"}


def test_reading_an_error_does_not_move_it(watch):
    assert scopes(watch(case("reads_the_error_later"))) == {"launch-grid": "launch"}


def test_each_kind_of_range(watch):
    assert scopes(watch(case("uses_each_kind_of_range"))) == {"launch-grid": "größe > registered > header"}


def test_deep_and_long_ranges_are_cut(watch):
    found = scopes(watch(case("nests_deeply")))
    assert found["launch-grid"] == "outer"
    assert found["invalid-free"].startswith("outer > xxx")
    assert found["invalid-free"].endswith("...")
    assert len(found["invalid-free"]) < 256


def test_a_leak_keeps_its_scope_in_a_bounded_journal(watch):
    outcome = watch(case("leaks_in_one_scope", 2_000_000 if settings.full else 50_000))
    assert scopes(outcome) == {"leak": "part 1", "launch-grid": "last"}
    (journal,) = outcome.folder.glob("*.journal")
    assert journal.stat().st_size < 5 * MIB


@pytest.mark.parametrize("load", ["run", "preload"])
def test_a_name_for_the_run_comes_first(watch, load):
    outcome = watch(case("expects", "again"), load, ["--scope", "nightly"])
    assert scopes(outcome) == {"launch-grid": "nightly"}


def test_a_scope_is_no_part_of_the_fingerprint(watch):
    first, second = (watch(case("names_a_range", name)).alarms[0] for name in ("one", "two"))
    assert (first["scope"], second["scope"]) == ("one", "two")
    assert first["fingerprint"] == second["fingerprint"]


def test_every_format_has_the_scope_as_text(watch, cudawatch):
    name = 'marked </script><b a="1">&\n::error::x\x1b[2J'
    shown = 'marked </script><b a="1">&\\x0a::error::x\\x1b[2J'
    outcome = watch(case("names_a_range", name))
    assert scopes(outcome) == {"launch-grid": shown}
    printed = {
        form: cudawatch("report", outcome.folder, "--format", form).stdout
        for form in ("text", "html", "sarif", "junit", "github", "markdown", "perfetto")
    }
    for form, text in printed.items():
        assert "scope: marked " in text, form
        assert "\x1b" not in text and "\n::error::x" not in text, form
    assert "</script><b" not in printed["html"]
    assert f"scope: {shown}" in xml.fromstring(printed["junit"]).find(".//failure").text
    assert shown in [event.get("args", {}).get("scope") for event in json.loads(printed["perfetto"])["traceEvents"]]


@pytest.mark.parametrize("load", ["run", "preload"])
def test_an_expected_finding_is_excused(watch, load):
    outcome = watch(case("expects"), load, ["--error-exitcode", "1"])
    outcome.assert_quiet()
    assert outcome.stdout.startswith("caught\n")
    assert "error[" not in outcome.stderr
    (excused,) = outcome.report["suppressed"]
    assert (excused["rule"], excused["suppressed_by"]) == ("launch-grid", "a test that expects it")


def test_the_same_line_is_not_excused_afterwards(watch):
    outcome = watch(case("expects", "again"))
    assert outcome.status == 1
    assert [finding["count"] for finding in outcome.alarms + outcome.report["suppressed"]] == [1, 1]


def test_a_fault_is_excused_only_if_it_was_launched_inside(watch):
    watch(case("expects_a_fault")).assert_quiet()
    watch(case("expects_a_fault", "earlier")).assert_alarms("kernel-fault")


@pytest.mark.parametrize("rule", ["launch-gird", "leak"])
def test_a_rule_that_cannot_be_expected_is_refused(watch, rule):
    outcome = watch(case("expects_a_bad_rule", rule))
    assert f"'{rule}' is not a rule that a test can expect; give one of launch-grid, " in outcome.stderr


def test_an_expectation_that_never_ends_fails_the_run(watch):
    outcome = watch(case("never_ends_expecting"))
    assert outcome.status == 1
    assert "began to expect launch-grid and never ended" in outcome.stderr


def test_the_header_does_nothing_unwatched(execute):
    assert execute(case("expects", "again"), status=0).stderr == ""


@pytest.mark.simulator
@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler", ["cc -std=c99 -xc", "cc -std=c99 -xc -fno-pie -no-pie", "c++ -std=c++11 -xc++"])
def test_the_header_needs_no_library(execute, scratch, compiler):
    (scratch / "main.c").write_text("#include <cudawatch.h>\nint main(void) { return cudawatch_is_watching(); }\n")
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    execute([*compiler.split(), *strict, f"-I{INCLUDE}", "main.c", "-o", "main", "-ldl"], status=0)
    execute(["./main"], status=0)
    execute(["./main"], {"LD_PRELOAD": settings.library}, status=1)


@pytest.mark.simulator
@pytest.mark.unsanitized
def test_a_google_test_is_named_by_its_stack(watch):
    tests = settings.build / "tests/programs/google-tests"
    assert scopes(watch([tests], options=["--scope", "ctest name"])) == {
        "kernel-fault": "ctest name > Blur.NeverWaits > step",
        "launch-grid": "ctest name > Typed.HasABadGrid",
        "launch-block": "ctest name > Blur_has_a_bad_block",
    }
