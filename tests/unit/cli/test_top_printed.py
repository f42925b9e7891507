"""`cudawatch top` away from a terminal, on the journals of processes that have ended."""

import os
import re


def test_help_lists_it_and_gives_its_keys(cudawatch):
    assert re.search(r"^  top +Show", cudawatch("--help").stdout, re.M)
    assert re.search(r"(?s)PATH.*--symbols.*Keys.*Exit status", cudawatch("top", "--help").stdout)


def test_bad_arguments_are_refused(cudawatch):
    assert "--format is not an option" in cudawatch("top", "--format=json", status=2).stderr
    assert "one path" in cudawatch("top", "a", "b", status=2).stderr


def test_a_folder_that_does_not_exist_yet_is_not_made(cudawatch, scratch):
    assert "no process to show in later yet" in cudawatch("top", CUDAWATCH_OUTPUT="later").stdout
    assert not (scratch / "later").exists()


def test_only_the_last_run_is_shown(cudawatch, record, output):
    record("full", 20, CUDAWATCH_RUN_ID="old", STARTED=1_700_000_000)
    record("buggy", 2, CUDAWATCH_RUN_ID="new", STARTED=1_700_001_000)
    printed = cudawatch("top", output).stdout
    assert "0 running, 2 ended, 20 older not shown" in printed
    assert "error[launch-grid]: vector_add<float> never ran" in printed
    assert re.search(r"largest +1 GiB  train.py:6 in load", printed)
    assert "capacity" not in printed


def test_bad_journals_are_named_beside_the_good(cudawatch, record, output):
    (journal,) = record("buggy")
    whole = journal.read_bytes()
    (output / "cut.journal").write_bytes(whole[: len(whole) // 2])
    (output / "empty.journal").touch()
    (output / "text.journal").write_text("something else")
    (output / "gone.journal").symlink_to("nowhere")
    os.mkfifo(output / "pipe.journal")
    printed = cudawatch("top").stdout
    assert "2 ended, 4 unreadable" in printed
    assert "the journal is truncated" in printed
    assert re.findall(r"^unreadable: .*/(\w+)\.journal: ", printed, re.M) == ["empty", "gone", "pipe", "text"]


def test_users_text_stays_text(cudawatch, record):
    record("hostile")
    printed = cudawatch("top").stdout
    assert r"\x1b[31m" in printed
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|##\[|^\s*::", printed, re.M)
