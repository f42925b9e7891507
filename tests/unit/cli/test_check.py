"""`cudawatch report`, `check` and `at-exit` on journals that are already there."""

import json
import os
import pty
import re

import pytest

from harness import settings


def test_report_passes_whatever_it_finds_and_check_does_not(cudawatch, record, output):
    record("buggy")
    assert "error[launch-grid]" in cudawatch("report", output).stdout
    assert "error[launch-grid]" in cudawatch("check", output, status=1).stdout


@pytest.mark.parametrize(
    "flag, failing, passing",
    [("--fail-on", "leak", "capacity"), ("--max-peak", "10g", "11 GiB"), ("--max-leak", "0", "1GiB")],
)
def test_each_gate_fails_and_passes(cudawatch, record, flag, failing, passing):
    record("leaky")
    cudawatch("check", flag, failing, status=1)
    cudawatch("check", flag, passing)


def test_with_a_baseline_a_new_warning_fails_unless_fail_on_says_otherwise(cudawatch, record, scratch):
    record("leaky")
    (scratch / "base.json").write_text(cudawatch("report", "--format", "json").stdout)
    cudawatch("check", "--baseline", "base.json")
    record("full")
    assert "1 known, 1 new" in cudawatch("check", "--baseline", "base.json", status=1).stdout
    cudawatch("check", "--baseline", "base.json", "--fail-on", "error")


def test_a_peak_may_rise_only_by_the_baselines_tolerance(cudawatch, record, scratch):
    record("clean", CUDAWATCH_OUTPUT="before")
    (scratch / "base.json").write_text(cudawatch("report", "before", "--format", "json").stdout)
    record("leaky")
    words = ["check", "--baseline", "base.json", "--fail-on", "error"]
    assert "11 GiB, up from the baseline's 10 GiB" in cudawatch(*words, status=1).stdout
    cudawatch(*words, "--baseline-tolerance", "10")


def test_generated_suppressions_pass_the_run(cudawatch, record, scratch):
    record("buggy")
    record("hostile")
    (scratch / "known.txt").write_text(cudawatch("report", "--format", "suppressions").stdout)
    cudawatch("check", "--fail-on", "warning", "--suppressions", "known.txt")


def test_nothing_watched_fails_unless_allowed(cudawatch, output):
    for _ in ("the folder is missing", "the folder is empty"):
        assert "no CUDA process was watched" in cudawatch("check", status=2).stderr
        cudawatch("report", status=2)
        cudawatch("check", "--allow-no-cuda")
        output.mkdir(exist_ok=True)


def test_an_output_folder_that_was_never_made_is_excused_however_it_is_named(cudawatch, record, output):
    record("clean", CUDAWATCH_OUTPUT="good")
    for paths in (["elsewhere"], ["good", "./cudawatch-report/"], ["good", output]):
        cudawatch("check", *paths, status=2)
        cudawatch("check", "--allow-no-cuda", *paths)


def test_a_good_folder_does_not_cover_for_a_missing_or_empty_one(cudawatch, record, scratch):
    record("clean", CUDAWATCH_OUTPUT="good")
    (scratch / "empty").mkdir()
    for flags in ([], ["--allow-no-cuda"]):
        assert "typo: No such file" in cudawatch("check", "good", "typo", *flags, status=2).stderr
    assert "no journal in empty" in cudawatch("check", "good", "empty", status=2).stderr
    assert "no journal in empty" in cudawatch("check", "good", "empty", "--allow-no-cuda").stderr


def test_a_truncated_journal_gives_what_is_intact_and_never_passes(cudawatch, record):
    (journal,) = record("buggy")
    journal.write_bytes(journal.read_bytes()[:-100])
    assert re.search(r"(?s)error\[launch-grid\].*truncated", cudawatch("report", journal).stdout)
    cudawatch("check", "--fail-on", "none", journal, status=2)


def test_a_corrupt_or_newer_journal_is_refused_by_name(cudawatch, record):
    good, bad = record("clean", 2)
    whole = bad.read_bytes()
    for content, cause in [
        (whole[:500] + b"garbage" + whole[507:], "corrupt"),
        (whole[:8] + b"\x63" + whole[9:], "written by a newer"),
        (b"hello", "not a cudawatch journal"),
    ]:
        bad.write_bytes(content)
        assert f"{bad.name}: {cause}" in cudawatch("check", "--allow-no-cuda", status=2).stderr
        report = json.loads(cudawatch("report", "--format", "json", status=2).stdout)
        assert [process["journal"] for process in report["processes"]] == [f"cudawatch-report/{good.name}"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("--suppressions huge", "huge: larger than the limit of 1 MiB"),
        ("--baseline huge", "huge: larger than the limit of 256 MiB"),
        ("huge", "huge: too large"),
    ],
)
def test_files_past_the_limits_are_refused_without_being_read(cudawatch, record, scratch, words, message):
    record("clean")
    with (scratch / "huge").open("wb") as sparse:
        sparse.truncate(1 << 40)
    assert message in cudawatch("check", *words.split(), status=2).stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("report --format xml", "'xml'.* junit"),
        ("check --guard after", "--guard .* --max-peak"),
        ("check --max-peak", "--max-peak"),
        ("check --run other", "'other'.* run-1"),
        ("chek", "'chek'.* check"),
    ],
)
def test_bad_words_name_themselves_and_the_valid_ones(cudawatch, record, words, message):
    record("clean")
    assert re.search(message, cudawatch(*words.split(), status=2).stderr)


@pytest.mark.unsanitized
def test_a_baseline_that_exhausts_memory_is_named(execute, record, scratch):
    record("clean")
    with (scratch / "huge.json").open("w") as file:
        file.truncate(200 << 20)
    command = ["prlimit", f"--as={150 << 20}", settings.tool, "check", "--baseline", "huge.json"]
    assert "huge.json: there is not enough memory" in execute(command, status=2).stderr


def test_a_full_disk_is_not_success(execute, record):
    record("clean")
    execute(["sh", "-c", f"'{settings.tool}' report > /dev/full"], status=2)


@pytest.mark.parametrize("command", ["run", "check"])
def test_help_gives_rules_and_statuses(cudawatch, command):
    assert re.search(r"(?s)--fail-on.*kernel-fault.*Exit status", cudawatch(command, "--help").stdout)


def test_a_folder_says_which_runs_it_holds(cudawatch, record):
    record("buggy", CUDAWATCH_RUN_ID="monday")
    record("clean", CUDAWATCH_RUN_ID="tuesday")
    assert re.search("2 runs.*tuesday.*monday", cudawatch("check", status=1).stdout)
    assert "2 runs" in cudawatch("report", "--format", "json").stderr
    cudawatch("check", "--run", "tuesday")


def test_the_latest_run_is_the_last_to_start_however_it_was_copied(cudawatch, record, output):
    (later,) = record("buggy", CUDAWATCH_RUN_ID="a", STARTED=2000)
    record("clean", CUDAWATCH_RUN_ID="b", STARTED=1000)
    os.utime(later, (0, 0))
    cudawatch("check", "--run", "latest", status=1)
    (output / "c.node.1.journal").touch()
    assert "c.node.1.journal: empty" in cudawatch("check", "--run", "latest", status=2).stderr


def test_linked_folders_are_searched_once(cudawatch, record, output):
    record("clean")
    record("buggy", CUDAWATCH_OUTPUT="elsewhere")
    (output / "job").symlink_to("../elsewhere")
    (output / "loop").symlink_to(".")
    report = json.loads(cudawatch("check", "--format", "json", status=1).stdout)
    assert len(report["processes"]) == 2


def test_a_folder_that_cannot_be_searched_is_named_and_fails(cudawatch, record, output):
    record("clean")
    (output / "gone").symlink_to("absent")
    assert "gone: No such file" in cudawatch("check", status=2).stderr
    (output / "gone").unlink()
    record("buggy", CUDAWATCH_OUTPUT=output / "1/2/3/4/5/6/7/8")
    cudawatch("check", status=1)
    (output / "1/2/3/4/5/6/7/8/9").mkdir()
    assert "9: not searched" in cudawatch("check", status=2).stderr


def test_nested_folders_are_merged_and_no_journal_counts_twice(cudawatch, record, output):
    (journal,) = record("buggy")
    record("buggy", CUDAWATCH_OUTPUT=output / "job2")
    report = json.loads(cudawatch("report", output, journal, "--format", "json").stdout)
    assert report["findings"][0]["count"] == 2


def test_progress_is_shown_only_on_a_terminal(cudawatch, execute, record):
    record("clean", 256)
    assert cudawatch("check").stderr == ""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as errors:
        execute([settings.tool, "check"], {"TERM": "xterm"}, status=0, stderr=errors)
        assert b"read 1 of 256 journals" in shown.read(4096)


def test_statuses_at_exit(cudawatch, record):
    (clean,) = record("clean")
    (buggy,) = record("buggy")
    cudawatch("at-exit", clean, CUDAWATCH_NONSENSE=1)
    cudawatch("at-exit", buggy, status=1)
    cudawatch("at-exit", "absent.journal", status=2)
    outcome = cudawatch("at-exit", buggy, status=3, CUDAWATCH_BASELINE="absent.json")
    assert re.search(r"(?s)error\[launch-grid\].*absent.json", outcome.stderr)


def test_a_journal_on_standard_input_leaves_no_file(cudawatch, record, scratch):
    (journal,) = record("buggy")
    with journal.open("rb") as piped:
        assert "launch-grid" in cudawatch("at-exit", "-", status=1, stdin=piped).stderr
    assert list(scratch.glob("**/report.*")) == []


def test_processes_that_exit_together_all_reach_the_files(start, record, output):
    record("buggy", CUDAWATCH_RUN_ID="earlier")
    exits = [start([settings.tool, "at-exit", *record("clean")], load=None) for _ in range(12)]
    assert [process.finish().status for process in exits] == [0] * 12
    assert len(json.loads((output / "report.json").read_text())["processes"]) == 12
