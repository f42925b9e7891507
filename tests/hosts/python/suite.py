"""Tests for the pytest plugin to judge. test_pytest_plugin.py picks among them."""

import ctypes
import os

import pytest
import torch
from torch import cuda

import cudawatch

MIB = 1 << 20
kept = []


def launch(rows=1, faults=False):
    if faults:
        cuda.simulator_next_launch(700, 50)
    return cuda.cuLaunchKernel(torch.kernel, 1, rows, 1, 32, 1, 1, 0, None, None, None)


def allocate(size):
    pointer = ctypes.c_uint64()
    return pointer if cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)) == 0 else None


@pytest.fixture(scope="session")
def device():
    yield
    assert cuda.cuCtxSynchronize() == 0


@pytest.mark.parametrize("faults", [False, True, False, False], ids=["first", "<guilty>", "late", "last"])
def test_fault(device, faults):
    assert launch(faults=faults) == 0


@pytest.mark.parametrize("rows", [1, 70_000, 2, 80_000])
def test_grid(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch(rows)


def test_own_failure():
    assert launch(70_000) == 0, "the launch was refused"


@pytest.mark.xfail
def test_xfail():
    assert launch(70_000) == 0


@pytest.fixture
def bad_ending():
    yield
    launch(70_000)


def test_teardown(bad_ending):
    assert launch() == 0


def test_retry():
    for size in (1 << 40, MIB):
        pointer = allocate(size)
    assert cuda.cuMemFree_v2(pointer) == 0


def test_expect_met():
    before = cudawatch.count_findings()
    with cudawatch.expect("launch-grid"):
        launch(70_000)
    assert cudawatch.count_findings() == before


def test_expect_unmet():
    with cudawatch.expect("launch-grid"):
        launch()


def test_expect_another_rule():
    with cudawatch.expect("launch-block"):
        launch(70_000)


def test_expect_misspelt():
    with cudawatch.expect("launch-gird"):
        launch()


def test_expected_fault():
    with cudawatch.expect("kernel-fault"):
        launch(faults=True)


def test_healthy():
    assert launch() == 0


def test_unwatched():
    assert not cudawatch.is_watching()
    assert "CUDAWATCH_RUN_ID" not in os.environ


@pytest.mark.cudawatch_max_peak("8 MiB")
@pytest.mark.parametrize("tensors", [3, 2])
def test_limit_peak(tensors):
    assert len([torch.Tensor() for _ in range(tensors)]) == tensors


@pytest.mark.cudawatch_max_leak(0)
@pytest.mark.parametrize("what", ["tensor", "buffer", "cycle"])
def test_limit_leak(what):
    if what == "cycle":
        cycle = [torch.Tensor()]
        cycle.append(cycle)
    else:
        kept.append(torch.Tensor() if what == "tensor" else allocate(MIB))


@pytest.mark.cudawatch_max_peak("lots")
def test_limit_malformed():
    assert launch() == 0
