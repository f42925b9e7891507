"""`pytest --cudawatch` with the real PyTorch."""

import os
import shutil
import xml.etree.ElementTree as xml

import pytest

from gpu.frameworks import HERE, needs, python
from harness import PACKAGE, settings

pytestmark = [pytest.mark.gpu, needs("torch"), needs("pytest")]


@pytest.fixture
def run(execute, scratch):
    """Gives each test's verdict and message, by name."""
    shutil.copy(HERE / "torch_suite.py", scratch / "test_suite.py")
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PACKAGE), os.environ.get("PYTHONPATH")])),
        "PATH": f"{settings.tool.parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
    }

    def run(chosen, *flags):
        words = ["-p", "cudawatch.pytest_plugin", "--cudawatch", "--junit-xml=results.xml", "-k", chosen, *flags]
        execute(python("-m", "pytest", *words), variables, status=1)
        return {
            test.get("name"): next(((each.tag, each.get("message")) for each in test), ("passed", ""))
            for test in xml.parse(scratch / "results.xml").iter("testcase")
        }

    return run


def kinds(verdicts):
    return [kind for kind, _ in verdicts.values()]


@pytest.mark.parametrize("flags", [(), pytest.param(("-p", "xdist.plugin", "-n", "1"), marks=needs("xdist"))])
def test_the_test_that_never_waited_is_blamed(run, flags):
    verdicts = run("test_fault", *flags)
    assert kinds(verdicts) == ["passed", "failure", "skipped"]
    assert "error[kernel-fault]" in verdicts["test_fault[guilty]"][1]
    assert "scope: test_suite.py::test_fault[guilty]" in verdicts["test_fault[guilty]"][1]


def test_an_expectation_excuses_only_its_own_block(run):
    verdicts = run("test_expect")
    assert kinds(verdicts) == ["passed", "failure", "failure"]
    assert "none came" in verdicts["test_expect_in_vain"][1]
    assert "error[out-of-memory]" in verdicts["test_expect_nothing"][1]


def test_limits_count_tensors_whatever_the_pool_has_cached(run):
    verdicts = run("test_limit")
    assert kinds(verdicts) == ["passed", "failure", "failure", "failure"]
    assert "used 64 MiB" in verdicts["test_limit[c]"][1]
    assert "left 4 MiB" in verdicts["test_limit[d]"][1]


def test_autograd_works_in_its_callers_scope(run):
    (_, message) = run("test_backward")["test_backward"]
    assert "scope: test_suite.py::test_backward > thread trainer > step 3" in message
