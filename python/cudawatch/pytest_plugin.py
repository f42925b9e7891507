"""`pytest --cudawatch` fails each test that causes a finding. Without the flag this only declares its markers."""

# The linter's environment has no pytest.
# mypy: allow-untyped-decorators

import argparse
import os
from typing import Optional

import pytest

from cudawatch import is_watching
from cudawatch._limits import MARKERS
from cudawatch._restart import RESTARTED_FLAG, restart


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("cudawatch")
    group.addoption("--cudawatch", action="store_true", help="watch CUDA, and fail each test that causes a finding")
    group.addoption(RESTARTED_FLAG, action="store_true", help=argparse.SUPPRESS)


def _is_in_a_run() -> bool:
    """A preloaded library is not enough, since only `cudawatch run` judges what happens outside the tests."""
    return is_watching() and bool(os.environ.get("CUDAWATCH_RUN_ID"))


def _runs_tests(config: "pytest.Config") -> bool:
    only_lists = ("help", "version", "markers", "collectonly", "showfixtures", "show_fixtures_per_test", "setupplan")
    return config.getoption("cudawatch") and not any(config.getoption(name, None) for name in only_lists)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: "pytest.Config") -> Optional[int]:
    if not _runs_tests(config) or _is_in_a_run():
        return None
    if config.getoption("cudawatch_restarted") or hasattr(config, "workerinput"):
        raise pytest.UsageError(
            "--cudawatch cannot reach cudawatch's library in this process: "
            "the cudawatch command is older than this plugin, or LD_PRELOAD was dropped on the way here"
        )
    return restart(config)


def pytest_configure(config: "pytest.Config") -> None:
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}(size): {meaning}")
    if _runs_tests(config):
        from cudawatch._judge import Judge  # it needs ctypes, which an unwatched Python may lack

        config.pluginmanager.register(Judge(), "cudawatch-judge")
