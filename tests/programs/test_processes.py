"""How the report reaches the user: at exit, after a bad end, from a tree of processes, and despite bad input."""

import json
import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from harness import Outcome, marked_line, places, program, settings

MISTAKE = program("cases", "ends_by", "return")
CORRECT = program("static", "correct")
ENDINGS = {"abort": 134, "SIGKILL": 137, "SIGTERM": 143, "exception": 134, "_exit": 0, "exit": 7, "exec": 0}


def printed_at_exit(outcome):
    return outcome.stderr.partition("still running\n")[2]


@pytest.mark.parametrize("load", ["run", "preload", "inject"])
def test_report_at_exit(watch, load):
    outcome = watch(MISTAKE, load)
    assert outcome.stdout == "done\n"
    at_once, _, at_exit = outcome.stderr.partition("still running\n")
    assert len(at_once.splitlines()) == 1, "an error prints one line when it happens"
    assert "launch-grid" in at_once
    assert "\x1b" not in outcome.stderr
    for text in (at_exit, (outcome.folder / "report.txt").read_text()):
        assert re.search(r"(?s)error\[launch-grid\].*processes\.cu:\d+ in make_one_mistake.*warning\[leak\]", text)
        assert re.search(r"(?s)warning\[leak\].*peak", text), "the summary follows the findings"
    written = json.loads((outcome.folder / "report.json").read_text())
    assert [f["rule"] for f in written["findings"]] == [f["rule"] for f in outcome.report["findings"]]


@pytest.mark.parametrize("ending, status", ENDINGS.items())
def test_report_survives(watch, cudawatch, ending, status):
    outcome = watch(program("cases", "ends_by", ending), "preload")
    assert outcome.status == status
    # Only a program that got to its end has leaked, and one that gave up after an error is excused.
    outcome.assert_alarms("launch-grid")
    assert [leak["severity"] for leak in outcome.findings("leak")] == ["note"] * (ending == "exit")
    assert marked_line("cases/processes.cu", "mistake") in places(outcome.findings("launch-grid")[0]["stack"])
    outcome.assert_totals(allocations=1, launches=1, live_bytes=3 << 20)
    cudawatch("check", outcome.folder, status=1)
    if settings.simulator:
        outcome = watch(program("cases", "ends_by", ending))
        assert outcome.status == (status or 1)
        assert "in make_one_mistake" in outcome.stderr


@pytest.mark.simulator
def test_report_when_a_signal_handler_exits_during_a_wait(watch):
    outcome = watch(program("cases", "ends_by", "handler"), "preload", ("--error-exitcode", "42"))
    assert (outcome.status, outcome.stdout) == (42, "")
    assert "in make_one_mistake" in outcome.stderr


def test_report_of_a_process_that_still_runs(start):
    process = start(program("cases", "ends_by", "input"), "preload", stdin=subprocess.PIPE)
    assert "still running\n" in iter(process.stderr.readline, "")
    live = Outcome(process.folder)
    live.assert_alarms("launch-grid")
    assert live.report["processes"][0]["ending"] == "running"
    process.finish()


def test_colour_on_a_terminal(start):
    reader, terminal = pty.openpty()
    process = start(MISTAKE, "preload", variables={"TERM": "xterm", "NO_COLOR": ""}, stderr=terminal)
    os.close(terminal)
    shown = b""
    # OSError is how a terminal says that its last writer has gone.
    with open(reader, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    process.finish()
    assert re.search(rb"\x1b\[[\d;]+merror", shown)


def test_default_folder_is_where_the_program_started(execute, output):
    execute(program("cases", "changes_directory"), {"LD_PRELOAD": settings.library})
    assert "launch-grid" in (output / "report.txt").read_text()


def test_bare_library_changes_the_status_only_when_asked(watch):
    assert watch(MISTAKE, "preload").status == 0
    assert watch(MISTAKE, "preload", ("--error-exitcode", "42")).status == 42
    assert watch(CORRECT, "preload", ("--error-exitcode", "42")).status == 0


@pytest.mark.simulator
def test_run_leaves_out_an_earlier_run(watch):
    first = watch(MISTAKE)
    second = watch(CORRECT, folder=first.folder)
    assert (first.status, second.status) == (1, 0)
    assert "launch-grid" not in second.stderr
    assert len(second.report["runs"]) == 2


@pytest.mark.simulator
def test_library_without_the_command_prints_module_and_offset(execute, scratch):
    copy = scratch / "libcudawatch.so"
    copy.write_bytes(settings.library.read_bytes())
    at_exit = printed_at_exit(execute(MISTAKE, {"LD_PRELOAD": copy}))
    assert re.search(r"(?s)launch-grid.*cases ?\+ ?0x[0-9a-f]+", at_exit)


@pytest.mark.parametrize("load", ["run", "preload"])
def test_family(watch, load):
    outcome = watch(program("cases", "family"), load)
    assert len(outcome.report["processes"]) == 4
    assert len(outcome.report["runs"]) == 1
    outcome.assert_totals(allocations=4, launches=3)
    assert sum(finding["count"] for finding in outcome.findings("launch-grid")) == 3


@pytest.mark.simulator
def test_finding_shared_by_ranks_is_shown_once(watch):
    script = 'for rank in 0 1 2 3 4 5 6 7; do RANK=$rank "$@" & done; wait'
    outcome = watch(["sh", "-c", script, "sh", *MISTAKE])
    (finding,) = outcome.findings("launch-grid")
    assert sorted(occurrence["rank"] for occurrence in finding["occurrences"]) == list(range(8))
    assert outcome.status == 1


@pytest.mark.simulator
def test_process_without_cuda_prints_nothing_and_leaves_no_file(execute, scratch):
    variables = {"LD_PRELOAD": settings.library, "CUDAWATCH_BLAME": "nonsense"}
    outcome = execute(["sh", "-c", "ls /proc/$$/task | wc -l; cat /proc/$$/maps; exit 3"], variables)
    assert (outcome.status, outcome.stderr, outcome.stdout.split()[0]) == (3, "", "1")
    assert list(scratch.iterdir()) == []
    assert "libcudawatch.so" in outcome.stdout
    assert not re.search(r"libcupti|libcuda\.so|libnvidia", outcome.stdout)


@pytest.mark.simulator
def test_program_that_links_cuda_and_never_calls_it_leaves_no_file(execute, scratch):
    assert execute(program("cases"), {"LD_PRELOAD": settings.library}).stderr == ""
    assert list(scratch.iterdir()) == []


@pytest.mark.simulator
def test_run_fails_if_nothing_was_watched(watch):
    assert watch(["true"]).status == 125
    assert watch(["true"], options=["--allow-no-cuda"]).status == 0


@pytest.mark.simulator
@pytest.mark.parametrize(
    "flag, value, valid_form",
    [
        ("--blame", "everyone", "marks"),
        ("--memory-limit", "lots", "1.5GiB"),
        ("--max-grid", "1,2", "is not valid"),
        ("--no-such-option", "1", "CUDAWATCH_BLAME"),
    ],
)
def test_bad_option(watch, flag, value, valid_form):
    refused = watch(MISTAKE, "run", (flag, value))
    assert (refused.status, refused.stdout) == (125, "")
    assert flag in refused.stderr
    warned = watch(MISTAKE, "preload", (flag, value))
    assert (warned.status, warned.stdout) == (0, "done\n")
    assert re.search(f"CUDAWATCH_{flag[2:].upper().replace('-', '_')}.*{valid_form}", warned.stderr)
    assert warned.stderr.count(valid_form) == 1, "it warns once"
    warned.assert_alarms("launch-grid", "leak")


@pytest.mark.simulator
@pytest.mark.parametrize("size, expected", [("11g", 11 << 30), ("1.5GiB", 3 << 29), ("11 GiB", 11 << 30)])
def test_sizes_in_each_accepted_form(watch, size, expected):
    watch(CORRECT, "preload", ("--memory-limit", size)).assert_totals(capacity_bytes=expected)


@pytest.mark.simulator
@pytest.mark.parametrize("load, status", [("preload", 0), ("run", 1)])
def test_unwritable_folder(watch, scratch, load, status):
    # Not even root can make a folder inside a file.
    (scratch / "file").touch()
    outcome = watch(MISTAKE, load, variables={"TMPDIR": scratch}, folder=scratch / "file/output")
    assert (outcome.status, outcome.stdout) == (status, "done\n")
    assert re.search("file/output.*Not a directory", outcome.stderr)
    assert "launch-grid" in printed_at_exit(outcome)


def mistake_after_a_correct_process(wrapper):
    return ["sh", "-c", f'"$0" correct && exec {wrapper} "$@"', *program("static"), *MISTAKE]


@pytest.mark.simulator
def test_process_with_no_room_for_a_journal_reports_for_itself_and_fails_the_run(watch):
    outcome = watch(mistake_after_a_correct_process("prlimit --fsize=0"))
    assert outcome.status == 125
    assert re.search(r"(?s)in make_one_mistake.*journal: empty", printed_at_exit(outcome))


@pytest.mark.simulator
@pytest.mark.parametrize("has_command", [True, False])
def test_nothing_that_is_printed_is_a_command_to_githubs_runner(execute, scratch, has_command):
    library = settings.library if has_command else shutil.copy(settings.library, scratch)
    (scratch / "file").touch()
    copy = shutil.copy(MISTAKE[0], scratch / "##[error]app")
    outcome = execute([copy, *MISTAKE[1:]], {"LD_PRELOAD": library, "CUDAWATCH_OUTPUT": "file/##[error]"})
    assert "##[" not in outcome.stderr
    assert re.search(r"(?s)file/##\\x5berror.*still running.*##\\x5berror]app", outcome.stderr)


@pytest.mark.simulator
def test_closed_standard_error(watch):
    outcome = watch(["sh", "-c", '"$@" 2>&-', "sh", *MISTAKE], "preload")
    assert (outcome.status, outcome.stdout) == (0, "done\n")
    outcome.assert_alarms("launch-grid", "leak")


@pytest.mark.simulator
def test_machine_without_a_device(watch):
    outcome = watch(program("cases", "exits_while_threads_work", 0), "preload", variables={"CUDASIM_DEVICES": 0})
    assert (outcome.status, outcome.stdout) == (0, "done\n")
