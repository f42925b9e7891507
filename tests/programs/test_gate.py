"""No process slips past the gate, wherever its journal goes and whatever becomes of it."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import program, settings

pytestmark = pytest.mark.simulator
BAD = shlex.join(map(str, program("cases", "ends_by", "return")))
GOOD = shlex.join(map(str, program("static", "correct")))
TOOL = shlex.quote(str(settings.tool))


def processes_in(report):
    return len(json.loads(report.read_text())["processes"])


@pytest.mark.parametrize(
    "cleaning",
    ["rm -rf cudawatch-report/*", "rm -rf cudawatch-report", "mv cudawatch-report old"],
)
def test_cleaning_the_output_folder_erases_nothing(cudawatch, output, cleaning):
    outcome = cudawatch("run", "--", "sh", "-c", f"{BAD}; {cleaning}; {GOOD}", status=1)
    assert "in make_one_mistake" in outcome.stderr
    assert processes_in(output / "report.json") == 2
    cudawatch("check", status=1)


def test_cleaning_the_output_folder_fails_no_clean_run(cudawatch, output):
    cudawatch("run", "--", "sh", "-c", f"{GOOD}; rm -rf cudawatch-report")
    assert processes_in(output / "report.json") == 1


def test_with_no_descriptor_to_keep_a_journal_its_loss_fails_the_run(execute):
    def run(last_step):
        script = f"for i in $(seq 30); do {GOOD}; done; {last_step}"
        return execute(["prlimit", "--nofile=32", settings.tool, "run", "--", "sh", "-c", script])

    assert run("true").status == 0
    lost = run("rm cudawatch-report/*.journal")
    assert (lost.status, "No such file" in lost.stderr) == (125, True)


@pytest.mark.parametrize(
    "inner",
    [
        f"{TOOL} run --fail-on none --",
        f"{TOOL} run --fail-on none --output elsewhere --",
        f"{TOOL} run --fail-on none --output a -- {TOOL} run --fail-on none --output b --",
        "env CUDAWATCH_OUTPUT=elsewhere",
        "env -u CUDAWATCH_RUN_ID",
    ],
    ids=["nested", "nested elsewhere", "nested twice", "other folder", "no run id"],
)
def test_a_run_judges_every_process_under_it_once(cudawatch, output, inner):
    cudawatch("run", "--", "sh", "-c", f"{GOOD}; {inner} {BAD}", status=1)
    assert processes_in(output / "report.json") == 2
    cudawatch("run", "--output", "alone", "--", "sh", "-c", f"{inner} {GOOD}")


def test_an_inner_run_judges_only_its_own(cudawatch):
    cudawatch("run", "--fail-on", "none", "--", "sh", "-c", f"{BAD}; {TOOL} run -- {GOOD}")


def test_a_process_that_can_make_no_file_reports_for_itself_and_fails_the_run(cudawatch, scratch):
    (scratch / "file").touch()
    outcome = cudawatch("run", "--", "sh", "-c", f"{GOOD}; CUDAWATCH_OUTPUT=file/output {BAD}", status=125)
    assert re.search(r"(?s)in make_one_mistake.*pid \d+ left no journal: .*Not a directory", outcome.stderr)


def test_a_message_without_the_password_is_ignored(start):
    script = f'{GOOD}; echo "$CUDAWATCH_RUN_KEYS"; read -r _ || true'
    for knows_password, status in [(True, 125), (False, 0)]:
        process = start(["sh", "-c", script], stdin=subprocess.PIPE)
        key = next(line[:32] for line in process.stdout if re.match("[0-9a-f]{32}", line))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            claimed = key if knows_password else key[:16] * 2
            sender.sendto(claimed.encode() + bytes(8), f"\0cudawatch-run-{key[:16]}".ljust(108, "\0"))
        assert process.finish().status == status


@pytest.mark.unsanitized
@pytest.mark.parametrize("least_refused", ["0", "4000", ""], ids=["at once", "before the journal", "later"])
def test_a_process_that_we_gave_up_on_does_not_pass(watch, least_refused):
    command = program("habits", "leaves_no_memory", least_refused)
    bare = watch(command, "preload", ("--error-exitcode", "7"))
    assert (bare.status, bare.stdout, bare.stderr.count("no longer watching")) == (7, "done\n", 1)
    assert watch(command, "preload").status == 0
    assert watch(["sh", "-c", f'{GOOD}; "$@"', "sh", *command]).status == 125


def test_the_bare_library_leaves_its_baseline_alone(watch):
    first = watch(shlex.split(GOOD), "preload")
    options = ("--baseline", first.folder / "report.json", "--error-exitcode", "7")
    for _ in range(2):
        assert watch(shlex.split(BAD), "preload", options, folder=first.folder).status == 7


def test_a_child_that_outlives_the_run_is_watched_from_a_path_with_a_space(execute, cudawatch, scratch):
    tree = scratch / "my tools:1"
    for folder, file in (("bin", settings.tool), ("lib", settings.library)):
        (tree / folder).mkdir(parents=True)
        shutil.copy(file, tree / folder)
    # Someone else could change the links in this one.
    (scratch / f"open/cudawatch-{os.geteuid()}").mkdir(parents=True)
    (scratch / f"open/cudawatch-{os.geteuid()}").chmod(0o777)
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    command = [tree / "bin/cudawatch", "run", "--allow-no-cuda", "--", sys.executable, "-c", show]

    left_behind = json.loads(execute(command, {"TMPDIR": scratch}, status=0).stdout)
    assert "cannot be preloaded" not in execute(shlex.split(BAD), left_behind, status=0).stderr
    assert json.loads(cudawatch("check", "--format", "json", status=1).stdout)["processes"][0]["wrappers"]

    link = Path(json.loads(execute(command, {"TMPDIR": scratch / "open"}, status=0).stdout)["LD_PRELOAD"])
    link.unlink()
    assert scratch not in link.parents


def test_another_line_past_the_cap_on_stacks_is_no_retry(watch):
    outcome = watch(program("cases", "ignored_failure_past_the_cap_on_stacks"))
    outcome.assert_alarms("out-of-memory")
    assert outcome.status == 1


def test_a_leak_past_the_cap_on_sites_breaks_the_budget(watch):
    outcome = watch(program("cases", "leak_past_the_cap_on_sites"), options=["--max-leak", "1m"])
    outcome.assert_alarms("leak")
    assert (outcome.status, "error[budget]: 1 GiB was never freed" in outcome.stderr) == (1, True)
