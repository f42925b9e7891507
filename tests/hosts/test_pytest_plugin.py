"""`pytest --cudawatch` on the tests of python/suite.py."""

import os
import shutil
import signal
import sys
import xml.etree.ElementTree as xml

import pytest

from harness import PACKAGE, TESTS, Outcome, place, settings

SUITE = TESTS / "hosts/python/suite.py"
PLUGIN = ["-p", "cudawatch.pytest_plugin"]
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--strict-markers", "--junit-xml=results.xml"]
PASSED = ("passed", "")

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized]


@pytest.fixture
def variables(scratch):
    shutil.copy(SUITE, scratch / "test_suite.py")
    return {
        "PYTHONPATH": f"{PACKAGE}:{SUITE.parent / 'site-packages'}",
        "PATH": f"{settings.tool.parent}:{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": 1,
    }


@pytest.fixture
def run(watch, scratch, variables):
    """Gives the outcome, and each test's verdict and message. With `options` it starts under `cudawatch run`."""

    def run(chosen, *flags, options=None, plugin=("--cudawatch",)):
        command = [*PYTEST, *PLUGIN, *plugin, "-k", chosen, *flags]
        outcome = watch(command, "run" if options is not None else None, options or (), variables)
        outcome.folder = outcome.folder or scratch / "cudawatch-report"
        verdicts = {}
        for test in xml.parse(scratch / "results.xml").iter("testcase"):
            kind, message = next(((each.tag, each.get("message")) for each in test), PASSED)
            verdicts[test.get("name")] = kind, message.removeprefix("Failed: ")  # which some versions add
        return outcome, verdicts

    return run


def kinds(verdicts):
    return [kind for kind, _ in verdicts.values()]


@pytest.mark.parametrize("options", [None, ()], ids=["restarted", "already watched"])
def test_only_the_test_that_faulted_is_blamed(run, options):
    outcome, verdicts = run("test_fault", options=options)
    assert outcome.status == 1
    assert kinds(verdicts) == ["passed", "failure", "skipped", "skipped"]
    message = verdicts["test_fault[<guilty>]"][1]
    assert message.startswith("error[kernel-fault]: step faulted with an illegal memory access")
    assert "at test_suite.py:{} in launch".format(place(SUITE, "cuLaunchKernel")[1]) in message
    assert "scope: test_suite.py::test_fault[<guilty>]" in message
    assert "a kernel fault in test_suite.py::test_fault[<guilty>]" in verdicts["test_fault[late]"][1]
    assert "2 tests could not run" in outcome.stdout
    assert len(outcome.report["runs"]) == 1


def test_the_scope_needs_no_plugin(watch, variables):
    code = "import pytest; pytest.main(['-p', 'no:terminal', '-p', 'no:cacheprovider', 'test_suite.py::test_fault'])"
    (finding,) = watch([sys.executable, "-c", code], variables=variables).alarms
    assert finding["scope"] == "test_suite.py::test_fault[<guilty>]"


@pytest.mark.parametrize("flags", [(), ("-n", "2")], ids=["one process", "xdist"])
def test_each_test_that_repeats_a_mistake_fails(run, flags):
    outcome, verdicts = run("test_grid", *flags)
    assert outcome.status == 1
    assert kinds(dict(sorted(verdicts.items()))) == ["passed", "passed", "failure", "failure"]
    assert "error[launch-grid]" in verdicts["test_grid[80000]"][1]
    assert "test_grid[70000]" not in verdicts["test_grid[80000]"][1]


@pytest.mark.parametrize("flags", [(), ("-n", "1")], ids=["one process", "xdist"])
def test_tests_that_could_not_run_fail_the_run(run, flags):
    outcome, verdicts = run("test_expected_fault or test_healthy", *flags)
    assert kinds(verdicts) == ["passed", "skipped"]
    assert outcome.status == 1
    outcome.assert_alarms()


def test_a_finding_comes_first_however_the_test_ends(run):
    outcome, verdicts = run("test_own_failure or test_xfail or test_teardown")
    assert kinds(verdicts) == ["failure", "failure", "error"]
    assert all("error[launch-grid]" in message for _, message in verdicts.values())
    assert "AssertionError: the launch was refused" in outcome.stdout


def test_what_is_expected_or_recovered_from_passes(run):
    outcome, verdicts = run("test_retry or test_expect_met")
    assert kinds(verdicts) == ["passed", "passed"]
    outcome.assert_quiet()


def test_an_expectation_must_be_met(run):
    _, verdicts = run("test_expect_ and not test_expect_met")
    assert kinds(verdicts) == ["failure"] * 3
    assert "expected a launch-grid finding, and none came" in verdicts["test_expect_unmet"][1]
    assert "error[launch-grid]" in verdicts["test_expect_another_rule"][1]
    assert "ValueError: 'launch-gird' is not a rule" in verdicts["test_expect_misspelt"][1]


@pytest.mark.parametrize("options", [("--suppressions", "known.supp"), ("--fail-on", "kernel-fault")])
def test_tests_are_judged_as_the_run_is(run, scratch, options):
    (scratch / "known.supp").write_text("launch-grid:launch\n")
    outcome, verdicts = run("test_grid", options=options)
    assert kinds(verdicts) == ["passed"] * 4
    assert outcome.status == 0


def test_markers_limit_memory(run):
    _, verdicts = run("test_limit")
    over = "error[budget]: the test {}, and cudawatch_max_{}".format
    assert verdicts.pop("test_limit_malformed")[1].count("cudawatch_max_peak('lots') is not valid; it takes") == 1
    assert verdicts == {
        "test_limit_peak[3]": ("failure", over("used 12 MiB of device memory at its peak", "peak allows 8 MiB")),
        "test_limit_peak[2]": PASSED,
        "test_limit_leak[tensor]": ("failure", over("left 4 MiB of device memory in use", "leak allows 0 B")),
        "test_limit_leak[buffer]": ("failure", over("left 1 MiB of device memory in use", "leak allows 0 B")),
        "test_limit_leak[cycle]": PASSED,
    }


def test_nothing_happens_without_the_flag(run, scratch, variables):
    # The stand-in for PyTorch needs the library's hooks.
    (scratch / "torch.py").write_text(
        "import ctypes\ncuda, kernel = ctypes.CDLL('libcuda.so.1'), None\ndef Tensor(): return 1\n"
    )
    outcome, verdicts = run("test_unwatched or test_expect_ or test_limit_peak", plugin=())
    assert (outcome.status, kinds(verdicts)) == (0, ["passed"] * 7)
    assert not outcome.folder.exists()


def test_a_run_without_cuda_does_not_pass(execute, scratch, variables):
    (scratch / "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    outcome = execute([*PYTEST, *PLUGIN, "--cudawatch", "test_plain.py"], variables, status=125)
    assert "no CUDA process was watched" in outcome.stderr
    execute([*PYTEST, *PLUGIN, "--cudawatch", "--collect-only", "test_plain.py"], variables, status=0)


def test_pytest_main_returns_to_its_caller(execute, scratch, variables):
    code = "import pytest; print('got', int(pytest.main(['--cudawatch', '-qktest_grid'], ['cudawatch.pytest_plugin'])))"
    assert execute([sys.executable, "-c", code], variables, status=0).stdout.endswith("got 1\n")
    Outcome(scratch / "cudawatch-report").assert_alarms("launch-grid")


def test_the_pytest_script_is_started_as_it_was_typed(execute, scratch, variables):
    (scratch / "pytest").write_text("import sys, pytest\nsys.exit(pytest.main())\n")
    execute([sys.executable, "./pytest", *PLUGIN, "--cudawatch", "-k", "test_grid"], variables, status=1)
    report = (scratch / "cudawatch-report/report.txt").read_text()
    assert " ./pytest --cudawatch-restarted " in report
    assert "scope: test_suite.py::test_grid[70000]" in report


def test_a_missing_or_useless_command_is_named(execute, scratch, variables):
    variables["PATH"] = scratch
    command = [*PYTEST, *PLUGIN, "--cudawatch"]
    assert "needs the cudawatch command" in execute(command, variables, status=4).stderr
    (scratch / "cudawatch").write_text('#!/bin/sh\nshift 2\nexec "$@"\n')
    (scratch / "cudawatch").chmod(0o755)
    assert "cannot reach cudawatch's library" in execute(command, variables, status=4).stderr


def test_a_signal_reaches_the_restarted_pytest(start, scratch, variables):
    (scratch / "test_waits.py").write_text("import time\nprint('waiting', flush=True)\ntime.sleep(100)\n")
    process = start([*PYTEST, *PLUGIN, "--cudawatch", "-qs", "test_waits.py"], None, variables=variables)
    assert process.stdout.readline() == "waiting\n"
    process.terminate()
    assert process.finish().returncode == 128 + signal.SIGTERM
