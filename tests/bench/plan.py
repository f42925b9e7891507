"""What bench.py measures: the ways of running a program, and the workloads."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Mode:
    tool: str = ""  # run, preload or sanitizer
    options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    prefix: Path | None = None  # another build of cudawatch
    in_every_set: bool = False  # the others have one process, whatever --sets says

    @property
    def watched(self) -> bool:
        return self.tool in ("run", "preload")


MODES = {
    "unwatched": Mode(in_every_set=True),
    "control": Mode(in_every_set=True),  # a second unwatched process, whose ratio shows the noise
    "cudawatch": Mode("run", in_every_set=True),
    "sparse": Mode("run", ("--blame", "sparse"), in_every_set=True),
    "preload": Mode("preload"),
    "blame-off": Mode("run", ("--blame", "off")),
    "cupti-off": Mode("run", ("--cupti", "off")),
    "pools-off": Mode("run", ("--pools", "off")),
    "dump": Mode("run", ("--blame", "dump")),
    "blocking": Mode(variables={"CUDA_LAUNCH_BLOCKING": "1"}),
    "torch-history": Mode(variables={"BENCH_PEER": "memory-history"}),
    "check-races": Mode("run", ("--check-races",)),
    "torch-races": Mode(variables={"TORCH_CUDA_SANITIZER": "1"}),
    "check-nan": Mode("run", ("--check-nan",)),
    "torch-nan": Mode(variables={"BENCH_PEER": "anomaly-detection"}),
    "guard": Mode("run", ("--guard", "after")),
    "memcheck": Mode("sanitizer"),
    # Only without caching does memcheck see the overruns that --guard sees.
    "memcheck-uncached": Mode("sanitizer", variables={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}),
}
ONLY_IF_NAMED = ("memcheck-uncached",)

# Each of our checks, and the tool that one would otherwise use.
PEERS = (
    ("guard", "memcheck"),
    ("guard", "memcheck-uncached"),
    ("check-races", "torch-races"),
    ("check-nan", "torch-nan"),
)


@dataclass(frozen=True)
class Workload:
    program: str  # cuda, torch or start-up
    what: str
    modes: tuple[str, ...]  # besides unwatched
    cores: int = 1
    slice_seconds: float = 0.02
    calls: int = 1  # that one step makes, for SCALES
    is_large: bool = False  # so it runs in one set, and a few modes at a time


OURS = ("control", "cudawatch", "sparse")
USUAL = (*OURS, "blocking", "memcheck")
PARTS = ("blame-off", "cupti-off")
CHECKS = ("check-races", "torch-races", "check-nan", "torch-nan", "guard")
TENSOR_OPS = 200  # in a step of `tensors`

WORKLOADS = {
    "empty": Workload("cuda", "two empty kernels in turn", USUAL + PARTS),
    "threads": Workload("cuda", "an empty kernel from each of 8 threads, on its own stream", USUAL, cores=8, calls=8),
    "malloc": Workload("cuda", "cudaMalloc and cudaFree of 1 KiB", USUAL),
    "malloc-beside": Workload("cuda", "the same beside a live allocation", (*USUAL, "cupti-off")),
    "graph": Workload("cuda", "a graph of 100 small kernels", USUAL),
    "graph-3us": Workload("cuda", "a graph of 400 kernels of 3 µs", USUAL),
    "stencil": Workload("cuda", "a kernel-bound 8192 x 8192 stencil", (*USUAL, "guard"), is_large=True),
    "scan": Workload("cuda", "a tiny kernel given 1 GiB of floats", ("check-nan",), is_large=True),
    "copy": Workload("cuda", "a copy of 1 GiB on the device", (), is_large=True),
    "start-cuda": Workload("start-up", "until the first kernel has run", ("cudawatch", "preload", "cupti-off")),
    "start-other": Workload("start-up", "all of `true`, which never uses CUDA", ("preload",)),
    "launch-bound": Workload(
        "torch",
        "a small transformer's training step",
        (*USUAL, *PARTS, "pools-off", "torch-history", *CHECKS, "memcheck-uncached"),
        cores=4,
        slice_seconds=0.08,
    ),
    "generate": Workload(
        "torch", "16 tokens from a small Llama's generate", (*USUAL, "torch-history"), cores=4, slice_seconds=0.1
    ),
    "graph-model": Workload("torch", "a transformer's forward pass as a graph", USUAL, cores=4),
    "gpu-bound": Workload(
        "torch",
        "a large transformer's training step",
        (*USUAL, "dump", "torch-history", *CHECKS),
        cores=4,
        slice_seconds=0.1,
        is_large=True,
    ),
    "tensors": Workload("torch", f"{TENSOR_OPS} ops that each replace one of 2,000 tensors", OURS, calls=TENSOR_OPS),
    "tensors-10x": Workload("torch", "the same among 20,000 tensors", OURS, calls=TENSOR_OPS),
}

# Pairs of workloads in which a call should cost the same.
SCALES = (("empty", "threads"), ("tensors", "tensors-10x"))

LARGE_BYTES = 1 << 30  # of scan and copy
