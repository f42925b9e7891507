"""Turns bench.py's samples into the lines it prints."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from plan import LARGE_BYTES, WORKLOADS

Samples = dict[int, float]  # seconds for one operation, by round


@dataclass
class Results:
    hardware: dict[str, str]
    peak_bandwidth: float = 0
    seconds: dict[str, dict[str, Samples]] = field(default_factory=dict)  # by workload, then by mode
    losses: dict[str, dict[str, float]] = field(default_factory=dict)  # after the warm-up
    memory: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)  # by program, then by mode
    failures: list[str] = field(default_factory=list)

    def has(self, workload: str, *modes: str) -> bool:
        return all(self.seconds.get(workload, {}).get(mode) for mode in modes)

    def median(self, workload: str, mode: str = "unwatched") -> float:
        return statistics.median(self.seconds[workload][mode].values())

    def pairs(self, workload: str, mode: str) -> list[tuple[float, float]]:
        """Each sample beside the unwatched one of its round, so that drift cancels."""
        own, base = self.seconds[workload][mode], self.seconds[workload]["unwatched"]
        return [(own[turn], base[turn]) for turn in own if turn in base]

    def ratio(self, workload: str, mode: str) -> float:
        return statistics.median(own / base for own, base in self.pairs(workload, mode))


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if abs(seconds) < 1e-3 else f"{seconds * 1e3:.2f} ms"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def quartiles(values: list[float]) -> list[float]:
    return statistics.quantiles(values, n=4, method="inclusive") if len(values) > 1 else values * 3


def table(results: Results, name: str, what: str, at_most: dict[str, float], as_ratio: bool) -> Iterator[str]:
    if not results.has(name, "unwatched"):
        return
    yield f"{name}: {what}; {duration(results.median(name))} unwatched"
    show = "{:.3f}x".format if as_ratio else duration
    for mode in results.seconds[name]:
        values = [own / base if as_ratio else own - base for own, base in results.pairs(name, mode)]
        if mode == "unwatched" or not values:
            continue
        low, middle, high = quartiles(values)
        figure = show(middle) if as_ratio or middle < 0 else "+" + show(middle)
        target = verdict(f"at most {show(at_most[mode])}", middle <= at_most[mode]) if mode in at_most else ""
        yield f"  {mode:<18}{figure:>11}  ({show(low)} to {show(high)}, n={len(values)})  {target}".rstrip()


def threads_line(results: Results) -> Iterator[str]:
    if all(results.has(workload, "unwatched", "cudawatch") for workload in ("empty", "threads")):
        one, eight = results.ratio("empty", "cudawatch"), results.ratio("threads", "cudawatch")
        yield f"8 threads {eight:.3f}x, one thread {one:.3f}x; {verdict('no worse', eight <= one)}"


def scan_line(results: Results) -> Iterator[str]:
    if not results.has("scan", "check-nan"):
        return
    # It reads an argument that the kernel may write both before and after the launch.
    rate = 2 * LARGE_BYTES / results.median("scan", "check-nan")
    ceilings = {"the device's peak": results.peak_bandwidth}
    if results.has("copy", "unwatched"):
        ceilings["a copy's reads and writes"] = 2 * LARGE_BYTES / results.median("copy")
    shares = [f"{rate / ceiling:.0%} of {name} ({ceiling / 1e9:.0f})" for name, ceiling in ceilings.items() if ceiling]
    if shares:
        target = verdict("over half", rate > max(ceilings.values()) / 2)
        yield f"--check-nan reads {rate / 1e9:.0f} GB/s, in two scans a launch: {', '.join(shares)}; {target}"


def guard_lines(results: Results) -> Iterator[str]:
    for name in results.losses:
        for rival in ("memcheck", "memcheck-uncached"):
            if results.has(name, "guard", rival):
                gain = results.median(name, rival) / results.median(name, "guard")
                yield f"{name}: --guard is {gain:.1f} times as fast as {rival}; {verdict('at least 3', gain >= 3)}"


def loss_lines(results: Results) -> Iterator[str]:
    for name, losses in results.losses.items():
        if base := losses.get("unwatched"):
            same = [mode for mode, loss in losses.items() if loss == base and mode != "unwatched"]
            others = "".join(f"; {mode} {loss:.9g}" for mode, loss in losses.items() if loss != base)
            # Atomic additions in the backward pass make even two unwatched runs differ in the last digits.
            close = all(math.isclose(loss, base, rel_tol=1e-4) for loss in losses.values())
            yield f"{name}: loss {base:.9g}, identical in {len(same)} modes{others}; {verdict('equal', close)}"


def memory_lines(results: Results) -> Iterator[str]:
    for program, modes in results.memory.items():
        base = modes.get("unwatched", {})
        # A second PyTorch model takes hundreds of MiB, so only a mode that trained the same ones can be compared.
        alike = [mode for mode in modes if program != "PyTorch" or all(mode in of for of in results.losses.values())]
        for mode in [mode for mode in ("cudawatch", "cupti-off") if base and mode in alike]:
            added = {key: (size - base[key]) / 2**20 for key, size in modes[mode].items()}
            anonymous = f", {added['RssAnon']:+.1f} of it anonymous" if "RssAnon" in added else ""
            scope = "with CUPTI's" if mode == "cudawatch" else "with --cupti off"
            yield f"resident memory of the {program} program, {scope}: {added['VmRSS']:+.1f} MiB{anonymous}"


def rows(results: Results, name: str) -> Iterator[str]:
    workload = WORKLOADS[name]
    yield from table(results, name, workload.what, workload.at_most, as_ratio=workload.program != "start-up")
    yield from table(results, f"{name}-to-exit", "until it has ended and been reported", {}, as_ratio=False)


def conclusions(results: Results) -> Iterator[str]:
    for lines in (threads_line, scan_line, guard_lines, loss_lines, memory_lines):
        yield from lines(results)
