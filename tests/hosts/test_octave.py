"""The example's CUDA MEX file under GNU Octave. It is built here, as a user would, against the simulated runtime."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import EXAMPLES, TESTS, place, places, settings

MKOCTFILE = os.environ.get("HOSTS_MKOCTFILE") or shutil.which("mkoctfile")
OCTAVE = [os.environ.get("HOSTS_OCTAVE", "octave-cli"), "--norc", "--no-history", "--quiet"]
SOURCE = EXAMPLES / "octave/twice.cu"
SCRIPT = EXAMPLES / "octave/run_twice.m"
LAUNCH, ALLOCATION = place(SOURCE, "<<<"), place(SOURCE, "cudaMalloc(")
# Both calls have one native stack, so only their .m lines tell them apart.
NESTED = """function outer()
  inner("none");
  inner("bad-grid");
end

function inner(bug)
  twice(ones(2048), bug);
end
"""

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized, pytest.mark.skipif(not MKOCTFILE, reason="needs Octave")]
each_load = pytest.mark.parametrize("load", ["run", "preload"])


def build(source, folder, runtime):
    includes = subprocess.check_output([MKOCTFILE, "-p", "INCFLAGS"], text=True).split()
    for_simulator = ["-arch=compute_75", "--no-compress"]
    nvcc = [settings.nvcc, "-g", *for_simulator, "-Xcompiler", "-fPIC", *includes, "-c", source]
    subprocess.run(nvcc, cwd=folder, check=True)
    subprocess.run([MKOCTFILE, "--mex", "twice.o", f"-L{settings.simulator}", f"-l{runtime}"], cwd=folder, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the example's MEX file, and one that makes the next launch fault."""
    folder = tmp_path_factory.mktemp("mex")
    build(SOURCE, folder, "cudart_static")
    helper = [MKOCTFILE, "--mex", f"-I{TESTS.parent}", TESTS / "hosts/octave/fail_next_launch.c"]
    subprocess.run(helper, cwd=folder, check=True)
    return folder


@each_load
def test_a_correct_run_draws_nothing(watch, built, load):
    watch([*OCTAVE, SCRIPT, "none"], load, cwd=built).assert_quiet()


@each_load
@pytest.mark.parametrize("bug, rule, where", [("bad-grid", "launch-grid", LAUNCH), ("leak", "leak", ALLOCATION)])
def test_frames_resolve_after_clear(watch, built, load, bug, rule, where):
    """The context outlives the file here, as beside a gpuArray. Where it does not, the leak is only a note."""
    stack = watch([*OCTAVE, SCRIPT, bug], load, cwd=built).assert_finds(rule, where)["stack"]
    assert Path(stack[places(stack).index(where)]["module"]).name == "twice.mex"


def m_frames(finding):
    return [(f["function"], Path(f["file"]).name, f["line"]) for f in finding["stack"] if f.get("language") == "octave"]


def test_a_stack_holds_the_m_functions_and_lines(watch, built, scratch):
    (scratch / "outer.m").write_text(NESTED)
    outcome = watch([*OCTAVE, "--path", built, "--eval", "outer()"])
    finding = outcome.assert_finds("launch-grid", LAUNCH)
    assert m_frames(finding) == [("outer>inner", "outer.m", 7), ("outer", "outer.m", 3)]
    assert re.search(r"mexFunction at .*\n +outer>inner at .*outer.m:7\n +outer at .*outer.m:3\n", outcome.stderr)


def test_a_script_is_named_with_its_line(watch, built):
    finding = watch([*OCTAVE, SCRIPT, "bad-grid"], cwd=built).assert_finds("launch-grid", LAUNCH)
    assert [frame[1:] for frame in m_frames(finding)] == [place(SCRIPT, "y = twice")]


def test_an_unknown_octave_is_left_alone_and_named(watch, built, scratch):
    """The same interpreter, under the file name that a later version would have."""
    maps = subprocess.check_output([*OCTAVE, "--eval", 'disp(fileread("/proc/self/maps"))'], text=True)
    (scratch / "liboctinterp.so.99").symlink_to(re.search(r"/\S*liboctinterp\S*", maps)[0])
    later = {"LD_PRELOAD": scratch / "liboctinterp.so.99"}
    outcome = watch([*OCTAVE, SCRIPT, "bad-grid"], variables=later, cwd=built)
    assert m_frames(outcome.assert_finds("launch-grid", LAUNCH)) == []
    assert outcome.stdout == "mean 1\n"
    assert "this Octave's frames cannot be read" in outcome.stderr


def test_a_fault(watch, built):
    script = 'fail_next_launch(); try, twice(1, "fault"); end; clear twice'
    finding = watch([*OCTAVE, "--eval", script], cwd=built).assert_finds("kernel-fault", LAUNCH)
    assert "double_each" in finding["kernel"]


@each_load
def test_a_script_names_its_scope(watch, built, load):
    script = """
        setenv("CUDAWATCH_SCOPE", "frame 7");
        twice(1, "leak");
        setenv("CUDAWATCH_SCOPE", "");
        twice(ones(2048), "bad-grid");
    """
    found = {
        finding["rule"]: finding["scope"] for finding in watch([*OCTAVE, "--eval", script], load, cwd=built).alarms
    }
    assert found == {"leak": "frame 7", "launch-grid": ""}


def test_a_rebuilt_file_is_never_given_the_old_files_frames(watch, built, scratch):
    edited = scratch / "edited" / SOURCE.name
    edited.parent.mkdir()
    edited.write_text("\n" * 100 + SOURCE.read_text())
    build(edited, edited.parent, "cudart")
    shutil.copy(built / "twice.mex", scratch)
    script = """
        twice(1, "leak");
        clear twice
        unlink("twice.mex");
        system("cp edited/twice.mex .");
        twice(ones(2048), "bad-grid");
    """
    found = {finding["rule"]: finding for finding in watch([*OCTAVE, "--eval", script]).alarms}
    assert place(edited, "<<<") in places(found["launch-grid"]["stack"])
    old_frames = [frame for frame in found["leak"]["stack"] if frame["module"].endswith("twice.mex")]
    assert old_frames
    assert max(frame["line"] for frame in old_frames) < 100
