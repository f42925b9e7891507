"""Findings point at the user's Python line. The interpreter under test is HOSTS_PYTHON."""

import os
import subprocess
import sys

import pytest

from harness import EXAMPLES, TESTS, place, places

PYTHON = os.environ.get("HOSTS_PYTHON", sys.executable)
PROGRAM = TESTS / "hosts/python/program.py"
EXAMPLE = EXAMPLES / "python/bad_grid.py"
KNOWN = subprocess.call([PYTHON, "-c", "import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))"]) == 0

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized]
known_version = pytest.mark.skipif(not KNOWN, reason="an unknown version")


@known_version
@pytest.mark.parametrize("load", ["run", "preload"])
def test_the_example(watch, load):
    outcome = watch([PYTHON, EXAMPLE], load)
    finding = outcome.assert_finds("launch-grid", place(EXAMPLE, "cuLaunchKernel"))
    assert place(EXAMPLE, "rows=100_000") in places(finding["stack"])
    assert outcome.stdout == "synchronised: 0\n"


@known_version
def test_a_correct_program_draws_nothing(watch):
    outcome = watch([PYTHON, PROGRAM, "correct"])
    outcome.assert_quiet()
    assert "cannot be read" not in str(outcome.report["findings"])


@known_version
def test_a_fault_is_blamed_on_its_own_line(watch):
    watch([PYTHON, PROGRAM, "fault"]).assert_finds("kernel-fault", place(PROGRAM, "the guilty launch"))


@known_version
def test_a_leak_on_another_thread(watch):
    finding = watch([PYTHON, PROGRAM, "leak"]).assert_finds("leak", place(PROGRAM, "never freed"))
    assert "größe" in [frame["function"].split(".")[-1] for frame in finding["stack"]]


@known_version
def test_exit_while_a_daemon_thread_launches(watch):
    watch([PYTHON, PROGRAM, "daemon"], "preload").assert_quiet()


@pytest.mark.skipif(KNOWN, reason="a known version")
def test_an_unknown_version_falls_back_to_native_frames_and_says_so(watch):
    outcome = watch([PYTHON, EXAMPLE])
    (finding,) = outcome.alarms
    assert finding["rule"] == "launch-grid"
    assert finding["stack"]
    assert EXAMPLE.name not in dict(places(finding["stack"]))
    assert "stacks show native frames only" in outcome.stderr
