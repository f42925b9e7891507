"""The PyTorch workloads of bench.py; see workers.py for the protocol."""

import json
import os
import sys
import time
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    batch: int
    tokens: int
    bf16: bool


class Training:
    """A transformer encoder under AdamW. The same number of steps gives the same loss in every process."""

    def __init__(self, shape: Shape) -> None:
        torch.manual_seed(0)
        self.shape = shape
        with torch.device("cuda"):
            self.model = torch.nn.Sequential(*(self.layer() for _ in range(shape.layers)))
            self.inputs, self.targets = torch.randn(2, shape.batch, shape.tokens, shape.width)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    def layer(self) -> torch.nn.Module:
        width = self.shape.width
        return torch.nn.TransformerEncoderLayer(width, 16, 4 * width, dropout=0, batch_first=True)

    def step(self) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.shape.bf16):
            loss = torch.nn.functional.mse_loss(self.model(self.inputs), self.targets)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


class Replay(Training):
    """The forward pass alone, captured once."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.model.eval().to(torch.bfloat16)
        self.inputs = self.inputs.to(torch.bfloat16)
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            self.model(self.inputs)
            with torch.cuda.graph(self.graph):
                self.loss = self.model(self.inputs).float().square().mean()

    def step(self) -> torch.Tensor:
        self.graph.replay()
        return self.loss


WORKLOADS = {
    "launch-bound": (Training, Shape(4, 128, 4, 32, bf16=False)),
    "gpu-bound": (Training, Shape(2, 2048, 16, 1024, bf16=True)),
    "graph-model": (Replay, Shape(12, 768, 4, 128, bf16=True)),
}


def reply(**fields: object) -> None:
    print("reply", json.dumps(fields), flush=True)


def main() -> None:
    trainings: dict[str, Training] = {}
    reply(pid=os.getpid(), torch=torch.__version__)
    for line in sys.stdin:
        name, count = line.split()
        if name not in trainings:
            kind, shape = WORKLOADS[name]
            trainings[name] = kind(shape)
        start = time.perf_counter()
        for _ in range(int(count)):
            loss = trainings[name].step()
        torch.cuda.synchronize()
        reply(seconds=time.perf_counter() - start, loss=loss.item())


if __name__ == "__main__":
    main()
