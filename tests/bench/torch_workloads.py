"""The PyTorch workloads of bench.py; see workers.py for the protocol. Arguments: the device, and the workloads."""

import gc
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from plan import TENSOR_OPS

# A cold start is lost in a step this long. compute-sanitizer, whose steps are, cannot afford more of them.
LONG_STEP_SECONDS = 0.5


class Job(Protocol):
    def step(self) -> torch.Tensor:
        """After the same number of steps, the result is the same in every process."""


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    batch: int
    tokens: int
    bf16: bool


class Training:
    """A transformer encoder under AdamW."""

    def __init__(self, device: str, shape: Shape) -> None:
        self.device, self.shape = device, shape
        with torch.device(device):
            self.model = torch.nn.Sequential(*(self.layer() for _ in range(shape.layers)))
            self.inputs, self.targets = torch.randn(2, shape.batch, shape.tokens, shape.width)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    def layer(self) -> torch.nn.Module:
        width = self.shape.width
        return torch.nn.TransformerEncoderLayer(width, 16, 4 * width, dropout=0, batch_first=True)

    def step(self) -> torch.Tensor:
        with torch.autocast(self.device, torch.bfloat16, enabled=self.shape.bf16):
            loss = torch.nn.functional.mse_loss(self.model(self.inputs), self.targets)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


class Replay(Training):
    """The forward pass alone, captured once."""

    def __init__(self, device: str, shape: Shape) -> None:
        super().__init__(device, shape)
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


class Generation:
    """Greedy decoding by a Llama with random weights, which has deep Python stacks."""

    def __init__(self, device: str) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        sizes = {"vocab_size": 8000, "hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 4}
        with torch.device(device):
            self.model = LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=8, pad_token_id=0)).eval()
            self.prompt = torch.randint(1, 8000, (4, 16))
        self.mask = torch.ones_like(self.prompt)

    def step(self) -> torch.Tensor:
        tokens: torch.Tensor = self.model.generate(
            self.prompt, attention_mask=self.mask, min_new_tokens=16, max_new_tokens=16, do_sample=False
        )
        return tokens.sum()


class Replacing:
    """Each op makes a tensor and frees another, far from the last one."""

    STRIDE = 7919

    def __init__(self, device: str, live: int) -> None:
        self.ones = torch.ones(1, device=device)
        self.tensors = [torch.empty(1, device=device) for _ in range(live)]
        self.index = 0

    def step(self) -> torch.Tensor:
        for _ in range(TENSOR_OPS):
            self.index = (self.index + self.STRIDE) % len(self.tensors)
            self.tensors[self.index] = self.ones + self.ones
        return self.tensors[self.index]


JOBS: dict[str, Callable[[str], Job]] = {
    "launch-bound": lambda device: Training(device, Shape(4, 128, 4, 32, bf16=False)),
    "gpu-bound": lambda device: Training(device, Shape(2, 2048, 16, 1024, bf16=True)),
    "graph-model": lambda device: Replay(device, Shape(12, 768, 4, 128, bf16=True)),
    "generate": Generation,
    "tensors": lambda device: Replacing(device, 2_000),
    "tensors-10x": lambda device: Replacing(device, 20_000),
}


def require_finite(module: torch.nn.Module, _inputs: object, output: object) -> None:
    for tensor in output if isinstance(output, tuple) else (output,):
        if isinstance(tensor, torch.Tensor) and not torch.isfinite(tensor).all():
            raise FloatingPointError(f"{type(module).__name__} gave a NaN or an infinity")


def start_peer(name: str) -> None:
    if name == "memory-history":
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    elif name == "anomaly-detection":
        # Anomaly detection checks only the backward pass.
        torch.autograd.set_detect_anomaly(True)
        torch.nn.modules.module.register_module_forward_hook(require_finite)


def time_steps(job: Job, count: int, device: str) -> dict[str, float]:
    start = time.perf_counter()
    for _ in range(count):
        result = job.step()
    if device == "cuda":
        torch.cuda.synchronize()
    return {"seconds": time.perf_counter() - start, "result": result.item()}


def time_warm_steps(job: Job, count: int, device: str) -> dict[str, float]:
    """Another process has had the caches and the device, and a slower mode has fewer steps to spread that over."""
    first = time_steps(job, 1, device)
    return first if count == 1 and first["seconds"] > LONG_STEP_SECONDS else time_steps(job, count, device)


def reply(**fields: object) -> None:
    print("reply", json.dumps(fields), flush=True)


def main() -> None:
    device, *names = sys.argv[1:]
    versions = {"PyTorch": torch.__version__}
    # These take seconds, which are best spent while the other workers import too.
    importlib.import_module("torch._dynamo")
    if "generate" in names:
        importlib.import_module("transformers.models.llama.modeling_llama")
        versions["transformers"] = sys.modules["transformers"].__version__
    start_peer(os.environ.get("BENCH_PEER", ""))
    reply(pid=os.getpid(), versions=versions, uses_cuda=device == "cuda")

    jobs: dict[str, Job] = {}
    for line in sys.stdin:
        name, count = line.split()
        if count == "0":
            del jobs[name]
            gc.collect()
            torch.cuda.empty_cache()
            reply()
            continue
        if name not in jobs:
            torch.manual_seed(0)
            jobs[name] = JOBS[name](device)
        reply(**time_warm_steps(jobs[name], int(count), device))


if __name__ == "__main__":
    main()
