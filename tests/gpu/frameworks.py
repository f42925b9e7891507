"""What the tests of Python frameworks share."""

import subprocess
from functools import cache

import pytest

from harness import TESTS, place, places

HERE = TESTS / "gpu"
TORCH, ARRAYS = HERE / "torch_programs.py", HERE / "array_programs.py"


def python(*arguments):
    """The first on PATH, which is where the frameworks are. pytest may belong to another."""
    return ["python3", *arguments]


@cache
def needs(package):
    probe = python("-c", f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))")
    return pytest.mark.skipif(subprocess.call(probe) != 0, reason=f"{package} is not installed")


def assert_stands_at(finding, source, text):
    name, line = place(source, text)
    assert places(finding["stack"]).count((name, line)) == 1
    assert f"{name}:{line}" in finding["site"]
