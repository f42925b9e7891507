"""The build, packed as a wheel and installed in a fresh environment outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import EXAMPLES, TESTS, program, settings

PIP = TESTS.parent / ".deps/wheel/bin/pip"
SUITE = """
import runpy
import cudawatch

def test_guilty():
    runpy.run_path({program!r})

def test_excused():
    with cudawatch.expect("launch-grid"):
        runpy.run_path({program!r})

def test_innocent():
    pass
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
enable_testing()
find_package(cudawatch REQUIRED)
add_executable(main main.c)
target_link_libraries(main PRIVATE cudawatch::header)
cudawatch_add_test(NAME watched COMMAND main OPTIONS --allow-no-cuda)
"""

pytestmark = [
    pytest.mark.simulator,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not PIP.exists(), reason="needs scikit-build-core, which this adds: scripts/setup wheel"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The environment's bin folder. It shares the system's packages, for pytest."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["env", f"BUILD_DIR={settings.build}", TESTS.parent / "scripts/wheel", folder], check=True)
    (wheel,) = folder.glob("cudawatch-*-py3-none-*.whl")
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", folder / "env"], check=True
    )
    subprocess.run([PIP, "--python", folder / "env/bin/python", "install", "--no-index", wheel], check=True)
    return folder / "env/bin"


@pytest.mark.parametrize("words", [["cudawatch"], ["python", "-m", "cudawatch"]], ids=" ".join)
def test_the_command_finds_a_bug(execute, installed, words):
    command = [installed / words[0], *words[1:], "run", "--"]
    outcome = execute([*command, installed / "python", EXAMPLES / "python/bad_grid.py"], status=1)
    assert "error[launch-grid]" in outcome.stderr
    assert "bad_grid.py:26 in shade" in outcome.stderr
    (line,) = execute([*command, *program("static", "correct")], status=0).stderr.splitlines()
    assert line.startswith("cudawatch: no findings")


def test_the_plugin_fails_the_guilty_test(execute, installed, scratch):
    """Nothing of the checkout is on a path, so pytest must find the plugin, and that its command, in the wheel."""
    (scratch / "test_shade.py").write_text(SUITE.format(program=str(EXAMPLES / "python/bad_grid.py")))
    run_pytest = [installed / "python", "-m", "pytest", "-p", "no:cacheprovider", "-rA"]
    assert "3 passed" in execute(run_pytest, status=0).stdout
    for workers in ("0", "2"):
        printed = execute([*run_pytest, "--cudawatch", "-n", workers], status=1).stdout
        assert "FAILED test_shade.py::test_guilty" in printed
        assert "1 failed, 2 passed" in printed
        assert "error[launch-grid]: shade_row never ran" in printed


def test_cmake_finds_the_header(execute, installed, scratch):
    locate = "import cudawatch; print(cudawatch.__path__[0])"
    tree = Path(execute([installed / "python", "-c", locate], status=0).stdout.strip())
    assert (tree / "py.typed").is_file()
    (scratch / "CMakeLists.txt").write_text(PROJECT)
    (scratch / "main.c").write_text("#include <cudawatch.h>\nint main(void) { return !cudawatch_is_watching(); }\n")
    execute(["cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree}"], status=0)
    execute(["cmake", "--build", "build"], status=0)
    execute(["build/main"], status=1)
    execute(["ctest", "--test-dir", "build", "--no-tests=error"], status=0)


def test_the_program_inherits_nothing_from_python(execute, installed):
    probe = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "${LC_CTYPE-unset}"']
    in_c_locale = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C"]
    watched = execute([*in_c_locale, installed / "cudawatch", "run", "--allow-no-cuda", "--", *probe], status=0)
    assert watched.stdout == execute([*in_c_locale, *probe], status=0).stdout
