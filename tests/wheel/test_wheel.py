"""The build, packed as a wheel and installed in a fresh environment outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import EXAMPLES, TESTS, program, settings

PIP = TESTS.parent / ".deps/wheel/bin/pip"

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
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", folder / "env"], check=True)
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


def test_the_program_inherits_nothing_from_python(execute, installed):
    probe = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "${LC_CTYPE-unset}"']
    in_c_locale = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C"]
    watched = execute([*in_c_locale, installed / "cudawatch", "run", "--allow-no-cuda", "--", *probe], status=0)
    assert watched.stdout == execute([*in_c_locale, *probe], status=0).stdout
