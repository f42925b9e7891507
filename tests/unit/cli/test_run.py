"""`cudawatch run`: statuses, the program's environment, signals and files."""

import fcntl
import json
import os
import pty
import re
import signal
import stat
import subprocess
import sys
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import settings

RECORD_THEN_WAIT = '"$0" buggy; echo ready; exec sleep 60'
NAME_EACH_SIGNAL = """
import os, signal, sys
wanted = {signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
signal.alarm(60)
if sys.argv[1:]:
    os.setpgid(0, 0)
print("ready", flush=True)
while signal.sigwait(wanted) == signal.SIGUSR1:
    print("USR1", flush=True)
"""


def test_a_clean_run_passes_and_prints_only_to_standard_error(cudawatch, make_journals):
    outcome = cudawatch("run", "--", make_journals, "clean")
    assert outcome.stdout == ""
    assert "no findings" in outcome.stderr


def test_a_violation_gives_the_error_exit_code(cudawatch, make_journals):
    assert "error[launch-grid]" in cudawatch("run", "--", make_journals, "buggy", status=1).stderr
    cudawatch("run", "--error-exitcode", 9, "--", make_journals, "buggy", status=9)
    cudawatch("run", "--", make_journals, "buggy", status=8, CUDAWATCH_ERROR_EXITCODE=8)
    cudawatch("run", "--fail-on=none", "--", make_journals, "buggy", CUDAWATCH_FAIL_ON="note")


def test_a_bad_journal_fails_whatever_the_error_exit_code(cudawatch, make_journals):
    cudawatch("run", "--error-exitcode", 0, "--", make_journals, "buggy")
    cut_short = f"'{make_journals}' $0; truncate -s -100 $CUDAWATCH_OUTPUT/$CUDAWATCH_RUN_ID.*"
    for scenario, code, status in [("clean", 0, 125), ("clean", 9, 125), ("buggy", 0, 125), ("buggy", 9, 9)]:
        cudawatch("run", "--error-exitcode", code, "--", "sh", "-c", cut_short, scenario, status=status)


def test_the_programs_own_failure_wins(cudawatch, make_journals):
    cudawatch("run", "--", "sh", "-c", f"'{make_journals}' buggy; exit 7", status=7)
    cudawatch("run", "--", "sh", "-c", "kill -KILL $$", status=137)


def test_a_run_with_no_cuda_fails_and_leaves_no_file(cudawatch, scratch):
    assert "no CUDA process was watched" in cudawatch("run", "--", "true", status=125).stderr
    assert cudawatch("run", "--allow-no-cuda", "--", "true").stderr == ""
    assert list(scratch.iterdir()) == []


def test_a_program_that_cannot_start(cudawatch, scratch):
    assert "./absent" in cudawatch("run", "--", "./absent", status=127).stderr
    cudawatch("run", "--", scratch, status=126)
    cudawatch("run", status=125)


@pytest.mark.parametrize(
    "flags, variables, message",
    [
        ("--memory-limt 1g", {}, "--memory-limt .* --memory-limit"),
        ("--memory-limit lots", {}, "--memory-limit: 'lots' .* 11g"),
        ("--poison=maybe", {}, "maybe"),
        ("--suppressions bad.txt", {}, "bad.txt:2: "),
        ("--baseline absent.json", {}, "absent.json: cannot open"),
        ("", {"CUDAWATCH_BLAME": "all"}, "CUDAWATCH_BLAME: 'all' .* marks"),
        ("", {"CUDAWATCH_BLAM": "off"}, "CUDAWATCH_BLAM is not .* CUDAWATCH_BLAME"),
    ],
)
def test_bad_options_are_named_and_the_program_does_not_run(cudawatch, scratch, flags, variables, message):
    (scratch / "bad.txt").write_text("\nleak\n")
    outcome = cudawatch("run", *flags.split(), "--", "echo", "ran", status=125, **variables)
    assert re.search(message, outcome.stderr)
    assert outcome.stdout == ""


@pytest.mark.parametrize("dashes", [["--"], []])
def test_arguments_arrive_untouched(cudawatch, dashes):
    outcome = cudawatch("run", "--allow-no-cuda", *dashes, "printf", "<%s>", "[a,b]", "--help", "", "--", "--output")
    assert outcome.stdout == "<[a,b]><--help><><--><--output>"


@pytest.fixture
def variables_seen(execute):
    def run(*flags, **variables):
        outcome = execute([settings.tool, "run", "--allow-no-cuda", *flags, "--", "env", "-0"], variables, status=0)
        return dict(entry.split("=", 1) for entry in outcome.stdout.split("\0") if entry)

    return run


def test_the_library_and_the_options_are_passed_on(variables_seen, scratch):
    seen = variables_seen("--memory-limit", "11 GB", "--poison", "--output", "out", LD_PRELOAD="libm.so.6")
    assert seen["LD_PRELOAD"] == f"{settings.library}:libm.so.6"
    assert seen["CUDA_INJECTION64_PATH"] == str(settings.library)
    assert seen["CUDAWATCH_OUTPUT"] == str(scratch / "out")
    assert (seen["CUDAWATCH_MEMORY_LIMIT"], seen["CUDAWATCH_POISON"]) == ("11 GB", "on")
    assert re.fullmatch("[A-Za-z0-9-]+", seen["CUDAWATCH_RUN_ID"])
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING" not in seen


def test_injection_is_left_alone_where_it_would_not_work(variables_seen):
    assert "CUDA_INJECTION64_PATH" not in variables_seen("--cupti", "off")
    assert "CUDA_INJECTION64_PATH" not in variables_seen("--blame", "dump")
    assert variables_seen(CUDA_INJECTION64_PATH="other.so")["CUDA_INJECTION64_PATH"] == "other.so"


def test_guard_turns_off_caching(variables_seen):
    assert variables_seen("--guard", "after")["PYTORCH_NO_CUDA_MEMORY_CACHING"] == "1"


def test_a_message_is_no_command_to_githubs_runner(cudawatch):
    assert "./##\\x5berror]" in cudawatch("run", "--", "./##[error]", status=127).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU, signal.SIGRTMIN])
def test_a_signal_reaches_the_program_and_the_report_follows(start, make_journals, number):
    command = ["sh", "-c", RECORD_THEN_WAIT, make_journals]
    process = start(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.stdout.readline()
    process.send_signal(number)
    assert "launch-grid" in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number


@pytest.mark.parametrize("name", ["XCPU", "ALRM", "VTALRM", "PROF", "PWR", "IO", "PIPE", "ABRT", "SEGV", "RTMAX"])
def test_a_program_that_handles_a_signal_to_the_group_runs_on(start, make_journals, name):
    number = getattr(signal, f"SIG{name}")
    script = f'"$0" clean; trap "echo saved; exit 0" {int(number)}; echo ready; read -r _'
    process = start(["bash", "-c", script, make_journals], stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    os.killpg(process.pid, number)
    assert process.stdout.readline() == "saved\n"
    outcome = process.finish()
    assert (outcome.status, "no findings" in outcome.stderr) == (0, True)


def test_an_alarm_that_was_set_for_the_command_reaches_the_program(start):
    process = start(["sleep", "60"], options=["--allow-no-cuda"], preexec_fn=lambda: signal.alarm(2))
    assert process.finish().returncode == 128 + signal.SIGALRM


@contextmanager
def naming_signals(start, *arguments):
    """Signals are passed on in order, so once USR2 has ended the program no USR1 is on its way."""
    process = start([sys.executable, "-c", NAME_EACH_SIGNAL, *arguments], options=["--allow-no-cuda"])
    assert process.stdout.readline() == "ready\n"
    # The answer shows that the command is ready too.
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "USR1\n"
    yield process
    process.send_signal(signal.SIGUSR2)
    assert (process.stdout.read(), process.finish().status) == ("", 0)


def test_a_signal_to_the_whole_group_arrives_once(start):
    with naming_signals(start) as process:
        # Held back until the program has taken the first, so that a second could not merge with it.
        process.send_signal(signal.SIGSTOP)
        os.killpg(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == "USR1\n"
        process.send_signal(signal.SIGCONT)


def test_a_signal_to_the_group_is_passed_to_a_program_that_has_left_it(start):
    with naming_signals(start, "in a group of its own") as process:
        os.killpg(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == "USR1\n"


def test_signalling_cudawatch_by_name_would_miss_the_witness(start):
    with naming_signals(start) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        if not children.exists():
            pytest.skip("this kernel does not list a process's children")
        witness = Path("/proc", children.read_text().split()[-1])
        assert [(witness / name).read_text().strip("\0\n") for name in ("comm", "cmdline")] == ["signal-witness"] * 2


@pytest.mark.parametrize("no_color", ["", "1"])
def test_control_c_still_gives_the_report_in_colour(start, make_journals, no_color):
    def take_the_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, terminal = pty.openpty()
    process = start(
        ["sh", "-c", RECORD_THEN_WAIT, make_journals],
        variables={"TERM": "xterm", "NO_COLOR": no_color},
        preexec_fn=take_the_terminal,
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
    )
    os.close(terminal)
    shown = b""
    with open(keyboard, "r+b", buffering=0) as screen:
        while b"ready" not in shown:
            shown += screen.read(1)
        screen.write(b"\x03")
        while b"report.html" not in shown:
            shown += screen.read(4096)
        assert process.finish().returncode == 130
    assert "\x1b" not in (process.folder / "report.txt").read_text()
    if no_color:
        assert b"\x1b" not in shown
    else:
        assert b"\x1b[1;31merror[launch-grid]" in shown


def test_an_earlier_run_is_not_mixed_in(cudawatch, make_journals, record, output):
    record("buggy")
    cudawatch("run", "--", make_journals, "clean", 3)
    assert len(json.loads((output / "report.json").read_text())["processes"]) == 3


@pytest.mark.parametrize(
    "flags, left",
    [("", []), ("--suppressions absent.txt", []), ("--baseline cudawatch-report/report.json", ["report.json"])],
)
def test_a_run_with_no_report_leaves_no_earlier_one_but_its_baseline(cudawatch, make_journals, output, flags, left):
    cudawatch("run", "--", make_journals, "clean")
    cudawatch("run", *flags.split(), "--", "true", status=125)
    assert [path.name for path in output.glob("report.*")] == left


@pytest.mark.parametrize(
    "spelling, inner",
    [
        ("cudawatch-report/report.json", False),
        ("./cudawatch-report/../cudawatch-report//report.json", False),
        ("link.json", False),
        ("linked/report.json", False),
        ("hard.json", False),
        ("link.json", True),
    ],
)
def test_no_run_changes_its_baseline(cudawatch, make_journals, scratch, output, spelling, inner):
    cudawatch("run", "--", make_journals, "clean")
    (scratch / "link.json").symlink_to(output / "report.json")
    (scratch / "linked").symlink_to(output)
    (scratch / "hard.json").hardlink_to(output / "report.json")
    before = (scratch / spelling).read_text()
    command = [
        "run",
        "--allow-no-cuda",
        "--baseline",
        spelling,
        "--",
        *[settings.tool, "run", "--"] * inner,
        make_journals,
    ]
    for scenario, status in [("buggy", 1), ("clean", 0), ("buggy", 1)]:
        outcome = cudawatch(*command, scenario, status=status)
        assert "report.new.json" in outcome.stderr
        assert (scratch / spelling).read_text() == before
    assert "launch-grid" in (output / "report.new.json").read_text()


def test_no_run_changes_its_suppressions(cudawatch, make_journals, output):
    output.mkdir()
    (output / "report.txt").write_text("leak:absent")
    cudawatch("run", "--suppressions", output / "report.txt", "--", make_journals, "clean")
    assert (output / "report.txt").read_text() == "leak:absent"


def test_reports_are_private_and_replace_a_symlink(cudawatch, make_journals, scratch, output):
    output.mkdir()
    precious = scratch / "precious"
    precious.write_text("mine")
    (output / "report.json").symlink_to(precious)
    cudawatch("run", "--", make_journals, "clean")
    assert precious.read_text() == "mine"
    for name in ("report.txt", "report.json", "report.html"):
        assert (output / name).lstat().st_mode == stat.S_IFREG | 0o600


def test_an_unwritable_folder_is_replaced_by_a_temporary_one(cudawatch, make_journals, scratch):
    (scratch / "file").touch()
    outcome = cudawatch("run", "--output", "file/out", "--", make_journals, "buggy", status=1, TMPDIR=scratch)
    used = re.search(r"cannot write to file/out .* go to (\S+)", outcome.stderr)[1]
    assert "launch-grid" in (scratch / used / "report.txt").read_text()
