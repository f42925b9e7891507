"""Long and hostile runs: short under ctest, and at full size with scripts/endurance."""

import os
import random
import re
import shutil
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import MIB, marked_line, places, program, settings

OWN_MEMORY_LIMIT = 32 * MIB
JOURNAL_LIMIT = 64 * MIB


def size(quick, full, gpu=None):
    return full if settings.full else quick if settings.simulator or gpu is None else gpu


def finish_with_peak(process):
    """The outcome, and the peak of resident bytes. That is sampled too, as a sandbox's kernel may keep no VmHWM."""
    samples = []
    with ThreadPoolExecutor(1) as pool:
        finishing = pool.submit(process.finish)
        while not finishing.done():
            with suppress(FileNotFoundError, ProcessLookupError):
                samples += re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            time.sleep(0.005)
    outcome = finishing.result()
    assert outcome.status == 0
    peak_kib = max(map(int, re.findall(r"VmHWM:\s+(\d+)", outcome.stdout) or samples), default=0)
    assert peak_kib > 0, "resident memory could not be read"
    return outcome, 1024 * peak_kib


@pytest.fixture
def measure(start):
    """Gives the watched outcome, and how much higher watching made the peak of resident memory."""

    def run(case, count):
        command, quiet = program("cases", case, count), ["--log-level", "off"]
        outcome, watched = finish_with_peak(start(command, "preload", quiet))
        if not settings.simulator:
            # The real CUPTI's memory is not cudawatch's own.
            _, watched = finish_with_peak(start(command, "preload", [*quiet, "--cupti", "off"]))
        _, unwatched = finish_with_peak(start(command, load=None))
        return outcome, watched - unwatched

    return run


def assert_bounded(outcome, memory, record_property):
    journal = sum(path.stat().st_size for path in outcome.folder.glob("*.journal"))
    record_property("size", f"{memory / MIB:.1f} MiB of memory, {journal / MIB:.1f} MiB of journal")
    assert memory < OWN_MEMORY_LIMIT
    assert journal < JOURNAL_LIMIT


@pytest.mark.unsanitized
def test_long_run_is_exact_and_bounded(measure, record_property):
    launches = size(500_000, 100_000_000, gpu=50_000)
    outcome, memory = measure("long_run", launches)
    outcome.assert_alarms()
    outcome.assert_totals(launches=launches, allocations=launches // 10, frees=launches // 10, live_bytes=0)
    assert_bounded(outcome, memory, record_property)


@pytest.mark.simulator
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "case, total, dropped",
    [
        ("endless_configurations", "launches", "configurations"),
        ("endless_stacks", "allocations", "stacks|sites"),
        ("endless_findings", "refused_launches", "findings|stacks"),
    ],
)
def test_cap(measure, record_property, case, total, dropped):
    count = size(40_000, 2_000_000)
    outcome, memory = measure(case, count)
    outcome.assert_totals(**{total: count})
    assert re.search(dropped, " ".join(finding["message"] for finding in outcome.findings("coverage")))
    assert_bounded(outcome, memory, record_property)


@pytest.mark.simulator
@pytest.mark.unsanitized
def test_live_allocations_cost_200_bytes_each(measure, record_property):
    few, many = 1000, size(200_000, 1_000_000)
    _, base = measure("many_live_allocations", few)
    outcome, memory = measure("many_live_allocations", many)
    started = time.monotonic()
    outcome.assert_totals(allocations=many, live_bytes=many * 512)
    seconds, each = time.monotonic() - started, (memory - base) / (many - few)
    record_property("cost", f"{each:.0f} bytes each, reported in {seconds:.1f} s")
    assert each <= 200
    if settings.full:
        assert seconds < 5


@pytest.mark.full
@pytest.mark.unsanitized
def test_ten_times_the_work_takes_at_most_eleven_times_as_long(start, watch, record_property):
    """The short runs share a core with the long one, since a core's speed drifts by more than the margin."""

    def command(launches):
        return ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *program("cases", "long_run", launches)]

    def seconds_of_ended_children():
        return os.times().children_user + os.times().children_system

    before = seconds_of_ended_children()
    long_run = start(command(50_000_000), "preload")
    for _ in range(10):
        watch(command(5_000_000), "preload")
    short = seconds_of_ended_children() - before
    assert long_run.finish().status == 0
    ratio = (seconds_of_ended_children() - before - short) / (short / 10)
    record_property("ratio", f"{ratio:.1f}")
    assert ratio <= 11


@pytest.fixture
def run_through(watch):
    def run(*command, options=()):
        outcome = watch(program(*command), "preload", options)
        assert (outcome.status, outcome.stdout) == (0, "done\n")
        return outcome

    return run


@pytest.mark.concurrency
@pytest.mark.simulator
def test_64_threads_make_and_destroy_contexts(run_through):
    rounds = size(3, 100)
    outcome = run_through("cases", "threads_with_contexts", rounds)
    outcome.assert_alarms()
    outcome.assert_totals(allocations=64 * rounds * 2, launches=64 * rounds * 10, live_bytes=0)


@pytest.mark.concurrency
@pytest.mark.parametrize(
    "options, share",
    [((), 1), (("--blame", "sparse"), 1), (("--check-races", "on", "--check-nan", "on"), 10)],
    ids=["defaults", "sparse", "deep"],
)
def test_64_threads_share_a_context(run_through, options, share):
    rounds = size(200, 5000, gpu=10) // share
    outcome = run_through("cases", "threads_sharing_a_context", rounds, options=options)
    outcome.assert_alarms()
    outcome.assert_totals(allocations=64 * rounds, frees=64 * rounds, launches=64 * rounds, live_bytes=0)


@pytest.mark.concurrency
def test_fork_during_a_launch(run_through):
    forks = size(20, 400, gpu=6)
    outcome = run_through("cases", "forks_during_launches", forks)
    outcome.assert_alarms("fork-after-init")
    assert outcome.findings("fork-after-init")[0]["count"] == forks // 2


@pytest.mark.concurrency
@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_plugin_unloaded_again_and_again(run_through, runtime):
    rounds = size(10, 200, gpu=3)
    outcome = run_through("plugin-host", settings.programs / f"plugin-{runtime}.so", "local", rounds, "launch-grid")
    outcome.assert_alarms("launch-grid")
    assert marked_line("loading.cu", "launch-grid") in places(outcome.findings("launch-grid")[0]["stack"])
    outcome.assert_totals(allocations=3 * rounds, launches=10 * rounds, refused_launches=rounds)


@pytest.mark.concurrency
def test_calls_from_destructors(run_through):
    outcome = run_through("cases", "calls_from_destructors")
    outcome.assert_alarms()
    outcome.assert_totals(allocations=3, launches=3, live_bytes=0)


@pytest.mark.concurrency
def test_calls_from_stream_callbacks(run_through):
    rounds = size(100, 5000, gpu=20)
    outcome = run_through("cases", "calls_from_stream_callbacks", rounds)
    outcome.assert_alarms("api-error")
    assert outcome.findings("api-error")[0]["count"] == rounds
    outcome.assert_totals(allocations=rounds, launches=2 * rounds)


@pytest.mark.concurrency
@pytest.mark.simulator  # the real runtime may itself crash when threads use it during exit
def test_exit_while_threads_work(run_through):
    moments = random.Random(1)
    for _ in range(size(5, 100)):
        outcome = run_through("cases", "exits_while_threads_work", moments.randrange(30_000))
        assert outcome.findings("error") == []
        assert outcome.report["processes"][0]["ending"] == "exited"


def test_every_printed_finding_survives_a_kill(start):
    moments = random.Random(2)
    printed_in_all = 0
    for _ in range(size(10, 200, gpu=2)):
        process = start(program("cases", "keeps_making_findings", 10**9), "preload")
        assert process.stdout.readline() == "started\n"
        threading.Timer(moments.uniform(0, 0.04), process.kill).start()
        killed = process.finish()
        printed = killed.stderr.count("[launch-grid]")
        assert sum(finding["count"] for finding in killed.findings("launch-grid")) >= printed
        assert killed.report["processes"][0]["ending"] == "killed"
        shutil.rmtree(killed.folder)
        printed_in_all += printed
    assert printed_in_all > 0


def assert_outgrew_its_room(outcome, cause):
    assert outcome.status == 0
    assert "done\n" in outcome.stdout
    assert cause in outcome.stderr
    assert re.search(r"\[(leak|growth)\]", outcome.stderr)


@pytest.mark.simulator
@pytest.mark.parametrize("room", ["4k", "2m"])
def test_disk_fills_mid_run(execute, scratch, room):
    disk = scratch / "disk"
    disk.mkdir()
    # A mount namespace of its own, so that the small file system goes when the program does.
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={room} tmpfs {disk}"
    if not shutil.which("unshare") or execute([*on_small_disk, mount]).status != 0:
        pytest.skip("cannot mount a small file system here")
    watched = ["env", f"LD_PRELOAD={settings.library}", f"CUDAWATCH_OUTPUT={disk}/output"]
    command = [*watched, *program("cases", "many_live_allocations", 100_000)]
    assert_outgrew_its_room(execute([*on_small_disk, f'{mount} && exec "$@"', "sh", *command]), "No space left")


@pytest.mark.simulator
@pytest.mark.parametrize("room", [0, 2 * MIB])
def test_file_size_limit_is_reached_mid_run(watch, execute, room):
    outcome = watch(["prlimit", f"--fsize={room}", *program("cases", "many_live_allocations", 100_000)], "preload")
    assert_outgrew_its_room(outcome, "File too large")
    assert execute([settings.tool, "check", outcome.folder]).status != 0


@pytest.mark.simulator
def test_journals_are_for_their_owner_only(watch):
    outcome = watch(program("static", "leak"), "preload", umask=0)
    (journal,) = outcome.folder.glob("*.journal")
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert outcome.folder.stat().st_mode & stat.S_IWOTH == 0


@pytest.mark.simulator
def test_planted_symlinks_are_not_followed(watch, scratch, output):
    variables = {"CUDAWATCH_RUN_ID": "known"}
    (example,) = watch(program("static", "leak"), "preload", variables=variables).folder.glob("*.journal")
    victim, missing = scratch / "victim", scratch / "missing"
    victim.write_text("precious")
    output.mkdir()
    (output / "report.txt").symlink_to(victim)
    (output / "report.json").symlink_to(missing)
    # The shell's pid is the program's, so it can plant a link at the journal's very name.
    name = re.sub(r"\d+\.journal$", "$$.journal", example.name)
    command = ["sh", "-c", f'ln -s {victim} "{output}/{name}" && exec "$@"', "sh", *program("static", "leak")]
    for given in (variables, {}):
        assert watch(command, "preload", variables=given, folder=output).status == 0
    assert victim.read_text() == "precious"
    assert not missing.exists()
    assert len([path for path in output.glob("*.journal") if not path.is_symlink()]) == 2


@pytest.mark.simulator
@pytest.mark.unsanitized
def test_variables_are_ignored_in_a_privileged_program(execute, scratch):
    # The loader would ignore LD_PRELOAD here, so the library is linked in. Setting the group id makes a program
    # as privileged to the loader as setting the user id, and leaves it able to read this user's files.
    groups = {65534} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("needs root or a second group")
    (code,) = settings.programs.glob("objects/driver_api*LINKED.o")
    linked = scratch / "linked"
    # So is the simulator's CUPTI: LD_LIBRARY_PATH is ignored too, and the real one crashes on a simulated driver.
    simulated = [settings.simulator / name for name in ("libcuda.so", "libcupti.so")]
    libraries = ["-Wl,--no-as-needed", settings.library, *simulated, "-ldl"]
    paths = f"-Wl,-rpath,{settings.library.parent}:{settings.simulator}"
    subprocess.run(["g++", code, *libraries, paths, "-o", linked], check=True)

    def run_with_output(folder):
        return execute([linked, "symbol", "launch-grid"], {"CUDAWATCH_OUTPUT": folder, "CUDAWATCH_ERROR_EXITCODE": 42})

    assert run_with_output(scratch / "plain").status == 42
    assert (scratch / "plain").exists()
    os.chown(linked, -1, min(groups))
    linked.chmod(0o2750)
    privileged = run_with_output(scratch / "privileged")
    assert "done" in privileged.stdout
    if "secure" not in privileged.stdout:
        pytest.skip("this file system or sandbox ignores the set-group-id bit")
    assert privileged.status == 0
    assert not (scratch / "privileged").exists()
