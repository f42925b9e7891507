"""Hangs that someone else ends, or looks at while they last. cases/hangs.cu has those that end by themselves."""

import os
import signal
import time

import pytest

from harness import Outcome, marked_line, places, program, words_of

pytestmark = pytest.mark.alone

STUCK = marked_line("cases/hangs.cu", "stuck kernel")
LONG_MS = 20000


def stuck_streams(folder, seconds):
    streams = [stream for context in Outcome(folder).contexts for stream in context["streams"]]
    return [stream for stream in streams if stream["state"] == "running" and stream["running_ns"] > seconds * 1e9]


def wait_until_stuck(folder, seconds, streams=1):
    deadline = time.monotonic() + LONG_MS / 1000
    while len(stuck_streams(folder, seconds)) < streams:
        assert time.monotonic() < deadline, "no stream was seen to stand still"
        time.sleep(0.2)


@pytest.fixture
def start_case(start):
    def run(name, number, *arguments, **keywords):
        process = start(program("cases", name, number), *arguments, **keywords)
        assert process.stdout.readline() == "ready\n"
        return process

    return run


@pytest.mark.parametrize("load, ending", [("run", signal.SIGTERM), ("preload", signal.SIGKILL)])
def test_a_program_that_is_ended_while_stuck_gets_a_warning(start_case, load, ending):
    process = start_case("stuck_for_so_long", LONG_MS, load)
    wait_until_stuck(process.folder, 2.3)
    assert Outcome(process.folder).alarms == [], "it may yet finish"
    process.send_signal(ending)
    outcome = process.finish()
    outcome.assert_alarms("hang")
    (finding,) = outcome.findings("warning")
    assert STUCK in places(finding["stack"])
    assert "cudaDeviceSynchronize" in words_of(finding)
    assert outcome.report["processes"][0]["duration_ns"] > 2.3e9


def test_a_hang_is_printed_once_and_shown_while_it_lasts(start_case, cudawatch):
    process = start_case("stuck_for_so_long", LONG_MS, "preload", ("--hang-after", "500ms"))
    wait_until_stuck(process.folder, 1.2)
    live = cudawatch("report", process.folder).stdout
    assert "error[hang]: keep_busy has not finished" in live
    assert " s in keep_busy, launched at hangs.cu" in live
    process.kill()
    assert process.finish().stderr.count("has not finished") == 1


def test_time_in_which_a_process_is_stopped_is_no_hang(start_case):
    process = start_case("stuck_for_so_long", 2500, "preload", ("--hang-after", "1500ms", "--on-hang", "kill"))
    wait_until_stuck(process.folder, 0)
    os.kill(process.pid, signal.SIGSTOP)
    time.sleep(2.2)
    os.kill(process.pid, signal.SIGCONT)
    outcome = process.finish()
    outcome.assert_quiet()
    assert outcome.findings("hang") == []


@pytest.mark.simulator
def test_the_missing_rank_is_named_with_its_last_call(start_case, scratch):
    folder = scratch / "job"
    ranks = [
        start_case("rank_in_a_collective", lasts, "preload", (), {"RANK": rank, "WORLD_SIZE": 4}, folder)
        for rank, lasts in enumerate([LONG_MS, 0, LONG_MS])
    ]
    wait_until_stuck(folder, 2.3, streams=2)
    for process in ranks:
        process.kill()
        process.finish()
    (finding,) = Outcome(folder).alarms
    assert marked_line("cases/hangs.cu", "collective") in places(finding["stack"])
    details = finding["details"]
    assert (details["waiting_ranks"], details["missing_ranks"], details["unseen_ranks"]) == ([0, 2], [1], [3])
    name, line = marked_line("cases/hangs.cu", "late rank's last call")
    assert any("rank 1 made no CUDA call" in note and f"{name}:{line}" in note for note in finding["notes"])


@pytest.mark.gpu
def test_a_triggered_dump_gives_the_line_on_the_device(watch):
    options = ("--hang-after", "1s", "--on-hang", "kill", "--blame", "dump")
    outcome = watch(program("cases", "stuck_for_so_long", LONG_MS), "run", options)
    assert outcome.status != 0
    assert "kernels.h:" in words_of(outcome.assert_finds("hang", STUCK))
