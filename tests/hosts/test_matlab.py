"""A host that imitates MATLAB's process; see matlab/matlab.c. MATLAB itself is not tested."""

import subprocess
from pathlib import Path

import pytest

from harness import MIB, TESTS, Outcome, place, places, settings

BUILT = settings.build / "tests/hosts"
SOURCE = TESTS / "hosts/matlab/user_mex.cu"
LAUNCH, ALLOCATION = place(SOURCE, "<<<"), place(SOURCE, "cudaMalloc(")
MEX_FILES = [BUILT / "shared_runtime.mexa64", BUILT / "static_runtime.mexa64"]
TIB = 1 << 40

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized]
each_mex_file = pytest.mark.parametrize("mex", MEX_FILES, ids=lambda path: path.stem)


def ask(matlab, command):
    print(command, file=matlab.stdin, flush=True)
    answer = matlab.stdout.readline()
    assert answer, matlab.finish().stderr
    return int(answer)


@pytest.fixture
def session(start):
    def run(*commands, load="run"):
        matlab = start([BUILT / "MATLAB/bin/matlab"], load, stdin=subprocess.PIPE)
        for command in commands:
            ask(matlab, command)
        return matlab

    return run


@each_mex_file
@pytest.mark.parametrize("load", ["run", "preload"])
def test_a_correct_session_draws_only_a_note_on_the_pool(session, load, mex):
    matlab = session(load=load)
    for command in (f"gpuArray {64 * MIB}", f"mex {mex} none", "clear mex", "system true", f"ifftn {MIB}"):
        assert ask(matlab, command) == 0
    outcome = matlab.finish()
    outcome.assert_quiet()
    (process,) = outcome.report["processes"]
    assert [(context["allocations"], context["launches"]) for context in process["contexts"]] == [(3, 1)]
    (kept,) = outcome.findings("leak")
    assert "MATLAB" in kept["message"]


@each_mex_file
@pytest.mark.parametrize(
    "bug, rule, where",
    [("bad-block", "launch-block", LAUNCH), ("leak", "leak", ALLOCATION), ("fault", "kernel-fault", LAUNCH)],
)
def test_a_cleared_mex_file_is_named_with_its_line(session, mex, bug, rule, where):
    outcome = session(f"gpuArray {MIB}", f"mex {mex} {bug}", "clear mex", load="preload").finish()
    stack = outcome.assert_finds(rule, where)["stack"]
    assert Path(stack[places(stack).index(where)]["module"]).name == mex.name


def test_a_mex_file_loaded_where_another_was(session):
    first, second = MEX_FILES
    outcome = session(f"mex {first} none", "clear mex", f"mex {second} leak").finish()
    finding = outcome.assert_finds("leak", ALLOCATION)
    assert first.name not in [Path(frame["module"]).name for frame in finding["stack"]]


def test_out_of_memory_in_a_built_in_names_the_library_and_the_pool(session):
    (finding,) = session(f"gpuArray {512 * MIB}", f"ifftn {TIB}").finish().alarms
    assert finding["rule"] == "out-of-memory"
    assert "cuFFT" in finding["message"]
    assert "gpuDevice" in finding["hint"]


def test_report_on_a_live_session(session):
    matlab = session(f"gpuArray {64 * MIB}", f"mex {MEX_FILES[0]} leak", load="preload")
    assert Outcome(matlab.folder).alarms == [], "memory in use is no leak while the program runs"

    ask(matlab, f"mex {MEX_FILES[0]} bad-block")
    live = Outcome(matlab.folder)
    (finding,) = live.alarms
    assert LAUNCH in places(finding["stack"])
    assert live.contexts[0]["live_bytes"] == 68 * MIB

    assert ask(matlab, "pid") == live.report["processes"][0]["pid"]
    matlab.kill()
    assert "launch-block" in [finding["rule"] for finding in matlab.finish().alarms]
