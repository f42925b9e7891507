"""What the deep checks do that a case's `//!` lines cannot say: core dumps, IPC, and their own failures."""

import re
import shlex
import signal
import stat

import pytest

from harness import marked_line, places, program, settings, words_of

DUMP = ["--blame", "dump"]
GUARD = ["--guard", "after"]
CHECK_NAN = ["--check-nan"]
TWO_NANS = program("cases", "nan_after_one_on_purpose")


def blamed(outcome, rule):
    return [finding["kernel"] for finding in outcome.findings(rule)]


def coverage_notes(outcome):
    return " ".join(map(words_of, outcome.findings("coverage")))


@pytest.mark.parametrize(
    "marker", ["in a graph", "beside a busy stream", "of the last store", "during exit", "at a guard page"]
)
def test_dump_names_the_fault(watch, marker):
    options = DUMP + GUARD if "guard" in marker else DUMP
    outcome = watch(program("cases", "dump_" + marker.replace(" ", "_")), options=options)
    assert outcome.status == 128 + signal.SIGABRT
    outcome.assert_alarms("kernel-fault")
    (finding,) = outcome.findings("kernel-fault")
    for path in outcome.folder.iterdir():
        assert path.lstat().st_mode == stat.S_IFREG | 0o600, path
    if settings.simulator:
        # Its dump is no ELF file, so the report falls back to the launches that were in flight.
        assert "dump_problem" in finding["details"]
        assert "put<float>" in words_of(finding)
        return
    assert (finding["kernel"], finding["certain"]) == ("put<float>", True)
    assert marked_line("cases/deep_dump.cu", marker) in places(finding["stack"])
    source, line = marked_line("cases/deep.h", "the store")
    assert f"{source}:{line}" in finding["message"]


def test_correct_program_leaves_no_dump(watch):
    outcome = watch(program("cases", "dump_in_a_graph", "fixed"), options=DUMP)
    outcome.assert_quiet()
    assert outcome.stdout == "done\n"
    assert list(outcome.folder.glob("*.gpucore")) == []


@pytest.mark.simulator
def test_dump_suspects_a_launch_that_seems_finished(watch):
    (finding,) = watch(program("cases", "dump_after_the_mark"), options=DUMP).findings("kernel-fault")
    assert [each["kernel"] for each in finding["details"]["suspects"]] == ["nothing", "put<float>"]


def test_dump_shows_no_fault_in_a_killed_program(watch):
    outcome = watch(program("cases", "killed_before_any_dump"), options=DUMP)
    assert outcome.status == 128 + signal.SIGKILL
    outcome.assert_alarms()


def test_dump_refuses_a_profiler(watch):
    outcome = watch(program("profiler", "refused"), options=DUMP)
    assert outcome.stdout == "done\n"
    outcome.assert_totals(launches=4)
    assert "profiler was refused" in coverage_notes(outcome)


def test_dump_falls_back_to_marks(watch, scratch):
    outcome = watch(program("cases", "fault_reported_by_a_copy"), options=DUMP, folder=scratch / "100%p")
    assert blamed(outcome, "kernel-fault") == ["write_at"]
    assert "--blame dump was turned off" in coverage_notes(outcome)


@pytest.mark.simulator
def test_guard_turns_itself_off_and_lets_the_program_run_on(watch):
    outcome = watch(program("cases", "guard_turns_itself_off"), "run", GUARD, {"CUDASIM_FAIL_ONCE": "cuMemMap"})
    outcome.assert_quiet()
    assert outcome.stdout == "done\n"
    assert sorted(note["message"] for note in outcome.deep_gaps().values()) == [
        "--guard was turned off, because mapping a buffer failed with CUDA_ERROR_NOT_SUPPORTED",
        "3 buffers went unguarded after --guard was turned off",
    ]


def test_guard_notes_a_frameworks_cache_unless_it_is_off(watch):
    command = program("cases", "guard_under_a_framework")
    (note,) = watch(command, "preload", GUARD).deep_gaps().values()
    assert "2 guarded buffers may have held many arrays" in note["message"]
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING=1" in note["hint"]
    assert watch(command, "run", GUARD).deep_gaps() == {}


@pytest.mark.gpu
def test_guarded_buffer_reaches_another_process(watch):
    outcome = watch(program("cases", "ipc_parent"), options=GUARD)
    outcome.assert_quiet()
    assert outcome.stdout == "done\ndone\n"
    assert "1 guarded buffer was shared by IPC" in outcome.deep_gaps()["guard shared"]["message"]


def test_nan_check_says_that_it_stopped(watch):
    outcome = watch(TWO_NANS, options=CHECK_NAN)
    assert blamed(outcome, "non-finite") == ["put<float>"]
    note = outcome.deep_gaps()["nan stopped"]
    assert "2 launches went unchecked" in note["message"]
    assert "--nan-kernels" in note["hint"]


def test_nan_check_goes_on_after_a_suppressed_finding(watch, scratch):
    (scratch / "suppressions").write_text("non-finite:*put*\n")
    outcome = watch(TWO_NANS, options=[*CHECK_NAN, "--suppressions", "suppressions"])
    assert (outcome.status, blamed(outcome, "non-finite")) == (1, ["put<float>", "grow"])
    assert outcome.deep_gaps()["nan passed on"]["details"]["kernels"] == ["divide<float>"]


def test_nan_check_goes_on_after_a_finding_in_the_baseline(watch):
    earlier = watch(TWO_NANS, options=CHECK_NAN)
    outcome = watch(TWO_NANS, options=[*CHECK_NAN, "--baseline", earlier.folder / "report.json"])
    assert (outcome.status, blamed(outcome, "non-finite")) == (1, ["put<float>", "grow"])


@pytest.mark.simulator
def test_nan_check_counts_the_launches_that_it_could_not_wait_for(watch):
    gaps = watch(program("cases", "threads_behind_a_stream_that_waits_for_the_host"), options=CHECK_NAN).deep_gaps()
    assert set(gaps) == {"nan behind", "deep order"}
    assert sum(note["count"] for note in gaps.values()) == 600 - 256


def test_no_line_states_contested_blame_as_a_fact(watch):
    outcome = watch(program("cases", "guard_slack_written_beside_another_stream"), options=GUARD)
    blaming = [line for line in outcome.stderr.splitlines() if "wrote just past" in line]
    assert blaming
    for line in blaming:
        assert re.search(" or |unless a launch on another stream did", line)


def test_the_suggested_command_settles_contested_blame(watch):
    (finding,) = watch(program("cases", "overflow_beside_another_stream"), options=CHECK_NAN).findings("non-finite")
    words = shlex.split(finding["details"]["settle_with"])
    split = words.index("--")
    (finding,) = watch(words[split + 1 :], options=words[2:split]).findings("non-finite")
    assert (finding["kernel"], finding["certain"]) == ("grow", True)
