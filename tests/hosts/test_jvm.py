"""Findings point at the user's Java line, however the JVM ends. The JVM under test is HOSTS_JAVA."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import TESTS, place, settings

JAVA = os.environ.get("HOSTS_JAVA") or shutil.which("java")
BUILT = settings.build / "tests/hosts"
PROGRAM = TESTS / "hosts/jvm/Program.java"
LEAK, BAD_GRID = place(PROGRAM, "never freed"), place(PROGRAM, "70_000")

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized, pytest.mark.skipif(not JAVA, reason="needs Java")]
each_load = pytest.mark.parametrize("load", ["run", "preload"])


def java(*steps, options=()):
    paths = [f"-Djava.library.path={BUILT}", "-cp", BUILT / "host_programs.jar"]
    return [JAVA, "-Xmx32m", *options, *paths, "Program", *steps]


@each_load
def test_a_correct_program_draws_nothing(watch, load):
    outcome = watch(java("correct"), load)
    outcome.assert_quiet()
    assert outcome.stdout == "0\n"


@each_load
def test_a_bad_grid_names_class_method_file_and_line(watch, load):
    finding = watch(java("bad-grid"), load).assert_finds("launch-grid", BAD_GRID)
    assert finding["stack"][-1]["function"] == "Program.main"


def test_a_fault_is_blamed_on_its_own_line(watch):
    watch(java("fault")).assert_finds("kernel-fault", place(PROGRAM, "launch(1, 700)"))


@each_load
@pytest.mark.parametrize("steps, status", [("leak", 0), ("leak exit", 3), ("leak throw", 1)])
def test_the_report_appears_however_main_ends(watch, load, steps, status):
    outcome = watch(java(*steps.split()), load)
    outcome.assert_finds("leak", LEAK)
    assert outcome.status == status


@each_load
def test_the_report_appears_after_sigterm(start, load):
    process = start(java("bad-grid", "wait"), load, stdin=subprocess.PIPE)
    os.kill(int(process.stdout.readline()), signal.SIGTERM)
    process.finish().assert_finds("launch-grid", BAD_GRID)
    assert process.returncode == 128 + signal.SIGTERM


@each_load
def test_a_forked_jvm(watch, scratch, load):
    (scratch / "module").mkdir()
    outcome = watch(java("fork", "leak"), load)
    outcome.assert_finds("leak", LEAK)
    assert len(outcome.report["processes"]) == 1


def test_findings_in_a_critical_region_do_not_block_the_collector(watch):
    outcome = watch(java("overlong-copies", options=["-XX:+UseSerialGC"]))
    outcome.assert_finds("copy-out-of-bounds", place(PROGRAM, "new byte[65]"))


def test_exit_while_a_daemon_thread_launches(watch):
    watch(java("daemon"), "preload").assert_quiet()


def test_a_threads_name_is_its_scope(watch):
    found = {finding["rule"]: finding["scope"] for finding in watch(java("bad-grid", "worker")).alarms}
    assert found == {"launch-grid": "", "leak": "thread a worker with a long name"}
