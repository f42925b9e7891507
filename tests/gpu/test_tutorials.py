"""Each tutorial, followed to the letter: its commands must print what it shows."""

import os
import subprocess
from pathlib import Path

import pytest

from gpu.frameworks import needs
from gpu.tutorial import Edit, save_programs, steps
from harness import TESTS, settings


@pytest.mark.gpu
@pytest.mark.alone
@pytest.mark.parametrize("name", [pytest.param("out-of-memory", marks=needs("torch")), "illegal-access", "hang"])
def test_a_tutorial(execute, scratch, name):
    page = TESTS.parent / f"docs/tutorials/{name}.md"
    path = f"{settings.tool.parent}:{os.environ['PATH']}:{Path(settings.nvcc).parent}"
    save_programs(page, scratch)
    for step in steps(page):
        if isinstance(step, Edit):
            step.apply(scratch)
            continue
        outcome = execute(["bash", "-c", step.line], {"PATH": path}, stderr=subprocess.STDOUT)
        assert step.missing_from(outcome.stdout) == []
        assert step.shown or outcome.status == 0
    assert outcome.status == 0
    assert outcome.stdout.splitlines()[-1].startswith("cudawatch: no ")
