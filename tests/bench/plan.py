"""What bench.py measures: the ways of running a program, the workloads, and the targets."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Mode:
    tool: str = ""  # run, preload or sanitizer
    options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    prefix: Path | None = None  # another build of cudawatch

    @property
    def watched(self) -> bool:
        return self.tool in ("run", "preload")


MODES = {
    "unwatched": Mode(),
    "control": Mode(),  # a second unwatched process, whose ratio shows the noise
    "cudawatch": Mode("run"),
    "preload": Mode("preload"),
    "blame-off": Mode("run", ("--blame", "off")),
    "cupti-off": Mode("run", ("--cupti", "off")),
    "pools-off": Mode("run", ("--pools", "off")),
    "dump": Mode("run", ("--blame", "dump")),
    "guard": Mode("run", ("--guard", "after")),
    "check-nan": Mode("run", ("--check-nan",)),
    "blocking": Mode(variables={"CUDA_LAUNCH_BLOCKING": "1"}),
    "memcheck": Mode("sanitizer"),
    # Only without caching does memcheck see the overruns that --guard sees.
    "memcheck-uncached": Mode("sanitizer", variables={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}),
}


@dataclass(frozen=True)
class Workload:
    program: str  # cuda, torch or start-up
    what: str
    modes: tuple[str, ...]  # besides unwatched
    at_most: dict[str, float] = field(default_factory=dict)  # a ratio; for start-up, the seconds added
    cores: int = 1


USUAL = ("control", "cudawatch", "blocking", "memcheck")
PARTS = ("blame-off", "cupti-off")
LOADS = ("cudawatch", "preload", "cupti-off")

WORKLOADS = {
    "empty": Workload("cuda", "two empty kernels in turn", USUAL + PARTS, {"cudawatch": 1.6, "blame-off": 1.25}),
    "threads": Workload("cuda", "an empty kernel from each of 8 threads, on its own stream", USUAL + PARTS, cores=8),
    "malloc": Workload("cuda", "cudaMalloc and cudaFree of 1 KiB", USUAL, {"cudawatch": 1.6}),
    "malloc-beside": Workload("cuda", "the same beside a live allocation", (*USUAL, "cupti-off"), {"cudawatch": 1.6}),
    "graph": Workload("cuda", "a graph of 100 small kernels", USUAL),
    "graph-3us": Workload("cuda", "a graph of 400 kernels of 3 µs", USUAL, {"cudawatch": 1.05}),
    "stencil": Workload("cuda", "a kernel-bound 8192 x 8192 stencil", (*USUAL, "guard"), {"guard": 1.05}),
    "scan": Workload("cuda", "a tiny kernel given 1 GiB of floats", ("check-nan",)),
    "copy": Workload("cuda", "a copy of 1 GiB on the device", ()),
    "start-cuda": Workload("start-up", "until the first kernel has run", LOADS, {"cudawatch": 0.05, "preload": 0.05}),
    "start-other": Workload("start-up", "all of `true`, which never uses CUDA", ("preload",), {"preload": 0.001}),
    "launch-bound": Workload(
        "torch",
        "a small transformer's step",
        (*USUAL, *PARTS, "pools-off", "guard", "memcheck-uncached"),
        {"cudawatch": 1.15},
        cores=4,
    ),
    "graph-model": Workload("torch", "a transformer's forward pass as a graph", USUAL, {"cudawatch": 1.05}, cores=4),
    "gpu-bound": Workload(
        "torch", "a large transformer's step", (*USUAL, "dump", "guard"), {"cudawatch": 1.02, "dump": 1.02}, cores=4
    ),
}

SLICE_SECONDS = {"cuda": 0.02, "torch": 0.25}
LARGE_BYTES = 1 << 30  # of scan and copy
