"""Keeps tensors of the stand-in for PyTorch. The argument names the case."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "site-packages"))

import torch  # noqa: E402

STEPS = 40
recorded = []


class Trainer:
    def __init__(self):
        self.history = {"outputs": [], "other": torch.Tensor()}

    def __getattribute__(self, name):
        assert not sys.is_finalizing() and "<cudawatch>" not in sys._getframe(1).f_code.co_filename
        return object.__getattribute__(self, name)


class Layer(torch.Module):
    def forward(self, activations):
        activations.append(torch.Tensor())


def in_a_list():
    for _ in range(STEPS):
        torch.Tensor()
        recorded.append(torch.Tensor())  # kept in a list


def in_an_attribute():
    global trainer
    trainer = Trainer()
    for _ in range(STEPS):
        trainer.history["outputs"].append(torch.Tensor())  # kept in an attribute


def through_a_graph():
    global total
    total = torch.Tensor()
    for _ in range(STEPS):
        total = torch.Tensor(saving=total)  # kept by autograd


def until_the_pool_is_full():
    outputs = []
    while True:
        outputs.append(torch.Tensor())  # kept in a local variable


def interrupted():
    for _ in range(2):
        torch.Tensor()
    raise KeyboardInterrupt


def one_pass_of_many_layers():
    for layer in [Layer() for _ in range(100)]:
        layer(recorded)


globals()[sys.argv[1]]()
