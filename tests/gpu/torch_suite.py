"""PyTorch tests for the pytest plugin to judge. test_torch_suite.py picks among them."""

import threading

import pytest
import torch

import cudawatch

MIB = 1 << 20
kept = []


def mebibytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


@pytest.mark.parametrize("token", [1, 1000, 2], ids=["first", "guilty", "late"])
def test_fault(token):
    table, tokens = torch.ones(10, 8, device="cuda"), torch.tensor([token], device="cuda")
    assert torch.nn.functional.embedding(tokens, table).shape == (1, 8)


def test_expect_out_of_memory():
    with cudawatch.expect("out-of-memory"), pytest.raises(torch.cuda.OutOfMemoryError):
        mebibytes(1 << 20)


def test_expect_in_vain():
    with cudawatch.expect("out-of-memory"):
        mebibytes(1)


def test_expect_nothing():
    with pytest.raises(torch.cuda.OutOfMemoryError):
        mebibytes(1 << 20)


@pytest.mark.cudawatch_max_peak("40MiB")
@pytest.mark.cudawatch_max_leak(0)
@pytest.mark.parametrize("size, keeps", [(32, False), (64, False), (64, False), (4, True)], ids=list("abcd"))
def test_limit(size, keeps):
    tensor = mebibytes(size)
    if keeps:
        kept.append(tensor)


class Greedy(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values * 2

    @staticmethod
    def backward(context, gradient):
        return mebibytes(1 << 20)


def test_backward():
    def train():
        loss = Greedy.apply(torch.ones(8, device="cuda", requires_grad=True)).sum()
        with torch.cuda.nvtx.range("step 3"), pytest.raises(torch.cuda.OutOfMemoryError):
            loss.backward()

    trainer = threading.Thread(target=train, name="trainer")
    trainer.start()
    trainer.join()
