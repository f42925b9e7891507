"""`cudawatch run --rerun`."""

import json
import os
import pty
import re
import signal
import socket
import subprocess

import pytest

from harness import marked_line, places, program, settings

RERUN = ["--rerun"]
FAULT = program("cases", "fault_to_settle")


def script(text):
    """A shell script in which "$@" runs the faulting case. Each run adds a line to the file `runs`."""
    return ["sh", "-c", f"echo >> runs; {text}", "sh", *FAULT]


def runs(scratch):
    return len((scratch / "runs").read_text().splitlines())


def fault_of(outcome):
    (finding,) = outcome.findings("kernel-fault")
    return finding


def outcomes(finding):
    return [(rerun["check"], rerun["outcome"]) for rerun in finding.get("reruns", [])]


def test_several_suspects_become_one_kernel(watch, scratch):
    plain = watch(FAULT)
    assert not fault_of(plain)["certain"]
    assert "--rerun" in fault_of(plain)["hint"]
    outcome = watch(script('echo out; echo err >&2; "$@"'), options=RERUN)
    finding = fault_of(outcome)
    assert (finding["kernel"], finding["certain"]) == ("write_at", True)
    assert marked_line("cases/causes.cu", "between busy streams") in places(finding["stack"])
    # The simulator's dump cannot be read.
    assert outcomes(finding) == [("sync", "settled"), ("dump", "no-further" if settings.simulator else "settled")]
    assert runs(scratch) == 3

    assert (outcome.status, outcome.stdout) == (1, "out\ndone\n")
    assert outcome.stderr.splitlines().count("err") == 1
    assert outcome.stderr.count("\nerror[kernel-fault]") == outcome.stderr.count("cudawatch: failed") == 1
    assert [path.read_text()[:8] for path in outcome.folder.glob("*.log")] == ["out\nerr\n"] * 2

    assert json.loads((outcome.folder / "report.json").read_text())["findings"] == outcome.report["findings"]
    assert (len(outcome.report["processes"]), len(outcome.report["runs"])) == (1, 1)
    assert outcome.total("launches") == plain.total("launches")
    assert [each["fingerprint"] for each in outcome.report["findings"]] == [
        each["fingerprint"] for each in plain.report["findings"]
    ]


def test_later_commands_tell_a_run_from_its_reruns(watch, cudawatch):
    outcome = watch(FAULT, options=RERUN)
    assert "failed: 1 violation\n" in cudawatch("check", outcome.folder, "--run", "latest", status=1).stdout
    assert "failed: 1 violation\n" in cudawatch("check", *outcome.folder.glob("*.journal"), status=1).stdout
    rerun = fault_of(outcome)["reruns"][0]["run"]
    alone = json.loads(cudawatch("report", outcome.folder, "--run", rerun, "--format", "json").stdout)
    assert [run["id"] for run in alone["runs"]] == [rerun]

    lines = outcome.folder.parent / "suppressions"
    lines.write_text(cudawatch("report", outcome.folder, "--format", "suppressions").stdout)
    cudawatch("check", outcome.folder, "--suppressions", lines)


def test_a_fault_that_does_not_come_back_still_fails(watch, cudawatch, scratch):
    outcome = watch(script('if [ -e once ]; then "$@" fixed; else touch once; "$@"; fi'), options=RERUN)
    assert outcome.status == 1
    assert not fault_of(outcome)["certain"]
    assert outcomes(fault_of(outcome)) == [("sync", "not-repeated"), ("dump", "not-repeated")]
    assert "the fault did not come back" in outcome.stderr
    assert runs(scratch) == 3
    cudawatch("check", outcome.folder, status=1)


def test_another_fault_in_a_rerun_is_no_answer(watch):
    outcome = watch(
        script('if [ -e once ]; then "$1" recursion_past_the_stack; else touch once; "$@"; fi'), options=RERUN
    )
    finding = fault_of(outcome)
    assert not finding["certain"]
    assert outcomes(finding)[0] == ("sync", "different")
    assert "walk_tree instead" in outcome.stderr


def test_a_rerun_that_never_reaches_cuda_proves_nothing(watch):
    outcome = watch(script('[ -e once ] && exit 7; touch once; "$@"; exit 3'), options=RERUN)
    assert outcome.status == 3
    assert outcomes(fault_of(outcome))[0] == ("sync", "failed")
    assert "did not come back" not in outcome.stderr


@pytest.mark.simulator
def test_a_rerun_that_stalls_is_stopped_and_proves_nothing(watch):
    outcome = watch(script('[ $(wc -l < runs) = 1 ] && exec "$@"; exec "$1" stuck_for_so_long 60000'), options=RERUN)
    assert outcomes(fault_of(outcome)) == [("sync", "failed")]
    assert "stalled on the device" in outcome.stderr


def test_a_fault_among_sparse_marks_is_settled(watch):
    outcome = watch(
        program("cases", "sparse_fault_has_only_its_neighbours_as_suspects"), options=[*RERUN, "--blame", "sparse"]
    )
    finding = fault_of(outcome)
    assert (finding["kernel"], finding["certain"], outcomes(finding)[0]) == ("write_at", True, ("sync", "settled"))


@pytest.mark.alone
def test_a_hang_among_sparse_marks_is_settled(watch):
    options = [*RERUN, "--blame", "sparse", "--hang-after", "1s", "--on-hang", "kill"]
    (finding,) = watch(program("cases", "sparse_hang_has_suspects"), options=options).findings("hang")
    assert (finding["kernel"], finding["certain"], outcomes(finding)) == ("keep_busy", True, [("sync", "settled")])


def test_a_program_that_cleans_the_folder_keeps_its_first_journal(watch):
    outcome = watch(script('rm -rf "$CUDAWATCH_OUTPUT"; "$@"'), options=RERUN)
    assert outcomes(fault_of(outcome))[0] == ("sync", "settled")


def test_a_rerun_starts_as_the_first_run_did(watch, scratch):
    watch(script('(pwd; ulimit -Sn; grep -E "^Sig(Blk|Ign)" /proc/self/status) | cksum >> starts; "$@"'), options=RERUN)
    first, *others = (scratch / "starts").read_text().splitlines()
    assert others == [first, first]


def test_nothing_open_means_no_rerun(watch, scratch):
    watch(script('"$@" fixed'), options=RERUN).assert_quiet()
    (scratch / "lines").write_text("kernel-fault:*\n")
    assert watch(script('"$@"'), options=[*RERUN, "--suppressions", "lines"]).status == 0
    assert runs(scratch) == 2


def test_an_enclosing_run_does_not_count_reruns(watch):
    outcome = watch([settings.tool, "run", *RERUN, "--", *FAULT])
    assert len(json.loads((outcome.folder / "report.json").read_text())["processes"]) == 1


@pytest.fixture(params=["file", "pipe", "closed pipe", "socket", "terminal"])
def one_line(request, scratch):
    """A descriptor from which a line can be read."""
    if request.param == "file":
        (scratch / "input").touch()
        reading, writing = os.open(scratch / "input", os.O_RDONLY), os.open(scratch / "input", os.O_WRONLY)
    elif request.param == "socket":
        reading, writing = (end.detach() for end in socket.socketpair())
    elif request.param == "terminal":
        writing, reading = pty.openpty()
    else:
        reading, writing = os.pipe()
    os.write(writing, b"line\n")
    if request.param == "closed pipe":
        os.close(writing)
    yield reading
    os.close(reading)
    if request.param != "closed pipe":
        os.close(writing)


def test_a_program_that_read_its_input_is_not_rerun(watch, scratch, one_line):
    outcome = watch(script('read line; "$@"'), options=RERUN, stdin=one_line)
    assert outcomes(fault_of(outcome)) == [("sync", "declined")]
    assert "because it read its standard input" in outcome.stderr
    assert runs(scratch) == 1


def test_a_program_that_was_given_a_pipe_by_name_is_not_rerun(watch):
    outcome = watch([*FAULT, "/dev/fd/63"], options=RERUN)
    assert outcomes(fault_of(outcome)) == [("sync", "declined")]


def test_a_run_whose_own_id_sounds_like_a_rerun_still_counts(watch, cudawatch):
    outcome = watch(FAULT, variables={"CUDAWATCH_RUN_ID": "ci-rerun-2"})
    assert "kernel-fault" in cudawatch("check", outcome.folder, status=1).stdout


def test_input_that_was_left_alone_stays_for_others(watch, one_line):
    outcome = watch(FAULT, options=RERUN, stdin=one_line)
    assert outcomes(fault_of(outcome))[0] == ("sync", "settled")
    assert os.read(one_line, 16) == b"line\n"


def test_input_that_came_and_went_during_the_run_counts(start, scratch):
    process = start(script('echo ready; read line; "$@"'), options=RERUN, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    process.stdin.write("line\n")
    assert outcomes(fault_of(process.finish())) == [("sync", "declined")]
    assert runs(scratch) == 1


def test_an_interrupted_program_is_not_rerun(start, scratch):
    process = start(script('trap "exit 0" TERM; "$@"; echo ready; while :; do sleep 0.05; done'), options=RERUN)
    assert "ready\n" in iter(process.stdout.readline, "")
    process.send_signal(signal.SIGTERM)
    outcome = process.finish()
    assert "because it was interrupted" in outcome.stderr
    assert (outcome.status, runs(scratch)) == (1, 1)


def test_an_interrupted_rerun_still_gives_the_report(watch, scratch):
    outcome = watch(script('[ -e once ] && kill -TERM $$; touch once; "$@"'), options=RERUN)
    assert outcomes(fault_of(outcome)) == [("sync", "failed")]
    assert (outcome.status, runs(scratch)) == (1, 2)


def test_a_write_in_the_slack_is_rerun_with_a_tight_guard(watch):
    outcome = watch(program("cases", "guard_slack_written_beside_another_stream"), options=[*RERUN, "--guard", "after"])
    assert fault_of(outcome)["topic"] == "canary"
    assert outcomes(fault_of(outcome)) == [("guard", "no-further" if settings.simulator else "settled")]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("case", "marker", "limit"),
    [
        ("recursion_past_the_stack", "past the stack", "cudaLimitStackSize"),
        ("malloc_past_the_heap", "past the heap", "cudaLimitMallocHeapSize"),
    ],
)
def test_a_limit_of_the_device_is_named(watch, case, marker, limit):
    finding = watch(program("cases", case), options=RERUN).assert_finds(
        "kernel-fault", marked_line("cases/causes.cu", marker)
    )
    assert limit in finding["hint"]
    assert not re.search("index|indices", finding["hint"])
    watch(program("cases", case, "fixed"), options=RERUN).assert_quiet()
